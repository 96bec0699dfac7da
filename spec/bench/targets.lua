-- The workloads in running order: who runs each, and the targets that it is held to.
--
-- A target bounds one `figure` of each API in `of`, with `at_least` or `at_most`. With `against`
-- it bounds the ratio to the best peer of those kinds in the same round: the best at that figure,
-- or at `best_at`. With `mean` it also counts towards a bound on the geometric mean of several.
local C, LUA, BOTH = { "c" }, { "lua" }, { "c", "lua" }
local PEERS = { "stpe", "forkjoin", "luv" }
local MODULE = { "module" } -- in a state whose allocator and collector are not ours
local EVERYONE = { "c", "lua", "module", "stpe", "forkjoin", "luv" }
local STATUS = { "status" }
local HISTORY = { "history" }
local DURABLE = { "durable" }
local HTTP = { "http" }
local RATE = "million_per_s"

local compute = { of = LUA, figure = "jobs_per_s", against = { "plain" }, at_least = 1.9 }
local exec = { of = LUA, figure = "calls_per_s", against = { "plain" }, at_least = 1 }
local all_recorded = { of = HISTORY, figure = "unrecorded", at_most = 0 }
local as_punctual = { of = HISTORY, figure = "added_p50_us", at_most = 3 } -- two bare runs differ by about 2
local bare_sql = { of = DURABLE, figure = "drained_per_s", against = { "sql" }, at_least = 0.6 }
local half_of_that = { of = DURABLE, figure = "drained_per_s", against = { "sql" }, at_least = 0.3 }
local no_slower = { of = DURABLE, figure = "share_of_empty", at_least = 0.9 }
local backlog = { of = DURABLE, figure = "share_of_empty", at_least = 0.8 }

local workloads = {
  {
    name = "churn", kinds = EVERYONE,
    { of = C, figure = RATE, against = PEERS, at_least = 2 },
    { of = LUA, figure = RATE, against = { "luv" }, at_least = 2 },
    { of = MODULE, figure = RATE, against = { "luv" }, at_least = 1 },
  },
  {
    name = "burst", kinds = EVERYONE,
    { of = C, figure = RATE, against = PEERS, at_least = 2 },
    { of = LUA, figure = RATE, against = { "luv" }, at_least = 2 },
    { of = LUA, figure = RATE, against = { "stpe" }, at_least = 2 },
    { of = MODULE, figure = RATE, against = { "luv" }, at_least = 1 },
  },
  {
    name = "periodic", kinds = EVERYONE,
    { of = C, figure = RATE, against = PEERS, at_least = 3 },
    { of = LUA, figure = RATE, against = PEERS, at_least = 2 },
    { of = MODULE, figure = RATE, against = { "luv" }, at_least = 1 },
  },
  {
    name = "late", kinds = EVERYONE,
    { of = BOTH, figure = "p50_us", against = PEERS, at_most = 1 / 3 },
    { of = BOTH, figure = "p99_us", against = PEERS, at_most = 1 / 2 },
    { of = BOTH, figure = "cpu_percent", against = PEERS, best_at = "p50_us", at_most = 1 },
  },
  {
    name = "precise", kinds = BOTH,
    { of = BOTH, figure = "p50_us", at_most = 2 },
    { of = BOTH, figure = "cpu_percent", at_most = 5 },
  },
  {
    name = "memory", kinds = EVERYONE,
    { of = C, figure = "bytes_per_task", against = PEERS, at_most = 1 / 2 },
    { of = LUA, figure = "bytes_per_task", against = { "luv" }, at_most = 1 / 2 },
    { of = MODULE, figure = "bytes_per_task", against = { "luv" }, at_most = 1 },
  },
  {
    name = "round_trip", kinds = { "c", "stpe", "forkjoin" },
    { of = C, figure = "thousand_per_s", against = PEERS, at_least = 10 },
  },
  { name = "compute", kinds = { "lua", "plain" }, compute },
  { name = "compute_timeout", kinds = { "lua", "plain" }, compute },
  {
    name = "idle", kinds = EVERYONE, rounds = 1, -- slow, and a count does not swing as timings do
    { of = BOTH, figure = "wakeups", at_most = 1 }, -- libev ticks once a minute
  },
  {
    name = "poll", kinds = { "lua", "luv" },
    { of = LUA, figure = RATE, against = { "luv" }, at_least = 2 },
  },
  { name = "const", kinds = LUA },
  {
    name = "capture", kinds = LUA, -- linear cost gives 1, quadratic 10; the cache adds some
    { of = LUA, figure = "group_ratio", at_most = 2 },
    { of = LUA, figure = "table_ratio", at_most = 2 },
  },
  { name = "exec", kinds = { "lua", "plain" }, exec },
  { name = "exec_loaded", kinds = { "lua", "plain" }, exec },
  { name = "exec_many", kinds = LUA, { of = LUA, figure = "seconds", at_most = 1.5 } },
  {
    name = "echo", kinds = { "waits", "waits_home", "waits_luv", "waits_cqueues" },
    { of = { "waits", "waits_home" }, figure = "thousand_per_s", against = { "waits_luv" }, at_least = 1 },
    { of = { "waits", "waits_home" }, figure = "thousand_per_s", against = { "waits_cqueues" }, at_least = 1 },
  },
  {
    name = "channel", kinds = { "waits", "waits_cqueues" },
    { of = { "waits" }, figure = "thousand_per_s", against = { "waits_cqueues" }, at_least = 2 },
  },
  {
    name = "monitor", kinds = HTTP, rounds = 1,
    { of = HTTP, figure = "runs_percent", at_least = 100 },
    { of = HTTP, figure = "p99_ms", at_most = 5 },
    { of = HTTP, figure = "cpu_percent", at_most = 50 },
  },
  {
    name = "requests", kinds = { "http", "libcurl", "curl" },
    { of = HTTP, figure = "requests_per_s", against = { "libcurl" }, at_least = 0.7 },
    { of = HTTP, figure = "requests_per_s", against = { "curl" }, at_least = 50 },
  },
  {
    name = "cron_next", kinds = { "calendar", "apscheduler" },
    { of = { "calendar" }, figure = "thousand_per_s", against = { "apscheduler" }, at_least = 20 },
  },
  { name = "crontab", kinds = { "commands" }, { of = { "commands" }, figure = "ms_for_20000", at_most = 1000 } },
  { name = "output", kinds = { "commands" }, { of = { "commands" }, figure = "log_seconds", at_most = 3 } },
  { name = "cron_load", kinds = LUA, { of = LUA, figure = "seconds", at_most = 1 } },
  {
    name = "scrape", kinds = STATUS, rounds = 7, -- it looks for a small difference
    { of = STATUS, figure = "scrape_percent", at_most = 3 },
  },
  { name = "inspect", kinds = STATUS, rounds = 1, { of = STATUS, figure = "slowest_ms", at_most = 100 } },
  { name = "history", kinds = HISTORY, all_recorded, as_punctual },
  { name = "history_postgres", kinds = HISTORY, rounds = 1, all_recorded, as_punctual },
  {
    name = "durable_sqlite", kinds = { "durable", "sql", "jobstore" }, bare_sql,
    { of = DURABLE, figure = "drained_per_s", against = { "jobstore" }, at_least = 100 },
    { of = DURABLE, figure = "enqueued_per_s", against = { "jobstore" }, at_least = 5 },
  },
  { name = "durable_postgres", kinds = { "durable", "sql" }, bare_sql },
  { name = "priority_sqlite", kinds = { "durable", "sql" }, bare_sql },
  { name = "priority_postgres", kinds = { "durable", "sql" }, bare_sql },
  { name = "serial_sqlite", kinds = { "durable", "sql" }, half_of_that },
  { name = "serial_postgres", kinds = { "durable", "sql" }, half_of_that },
  -- One value holds a million jobs. Timings of the same work differ by a tenth.
  { name = "hot_serial_sqlite", kinds = DURABLE, rounds = 1, no_slower },
  { name = "hot_serial_postgres", kinds = DURABLE, rounds = 1, no_slower },
  { name = "wake_sqlite", kinds = DURABLE, rounds = 1, { of = DURABLE, figure = "max_ms", at_most = 100 } },
  { name = "wake_postgres", kinds = DURABLE, rounds = 1, { of = DURABLE, figure = "max_ms", at_most = 10 } },
  -- Each stores ten million jobs, so it runs only when it is named.
  { name = "backlog_sqlite", kinds = DURABLE, rounds = 1, on_request = true, backlog },
  { name = "backlog_postgres", kinds = DURABLE, rounds = 1, on_request = true, backlog },
  { name = "startup", kinds = LUA, { of = LUA, figure = "ms", at_most = 5 } },
}

local function against(ours, peer, at_least, mean)
  return { of = { ours }, figure = "thousand_per_s", against = { peer }, at_least = at_least, mean = mean }
end

local function add_everyday(names, mean)
  for _, name in ipairs(names) do
    workloads[#workloads + 1] = {
      name = name, kinds = { "everyday", "everyday_home", "everyday_module", "everyday_luv" },
      against("everyday", "everyday_home", 0.8), against("everyday", "everyday_luv", 1, mean),
    }
  end
end

add_everyday({ "timeouts", "objects", "chains", "sleepers", "tree", "answers", "lookups" },
  { name = "the everyday workloads against luv", count = 7, at_least = 2 })
add_everyday { "expiries", "backoffs", "tickers", "scatters", "events" }

for _, shape in ipairs { "live", "parked", "job", "appending", "periodic", "handler" } do
  for _, entries in ipairs { 10, 10000, 1000000 } do
    workloads[#workloads + 1] = {
      name = shape .. "_" .. entries, kinds = { "captures", "captures_home" },
      against("captures", "captures_home", 0.8),
    }
  end
end

return workloads
