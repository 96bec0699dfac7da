-- What --state costs a host that starts 1,000 named tasks a second: build/sched spec/bench/history.lua WORKLOAD
--
-- Each task prints a line. Its history is at its limit already, so each run also deletes one. Lateness is read
-- by the job itself, and so includes recording that the run began.
local command = require "spec.support.command"
local common = require "spec.bench.common"
local stores = require "spec.durable.stores"

local TASKS <const>, SECONDS <const>, KEPT <const> = 1000, 3, 100

local HOST <const> = ([[
  local late, first = sched.shared "late", sched.now() + 0.3
  for i = 1, %d do
    local runs, due = 0, first + i / 1000
    sched.every_rate(due - sched.now(), 1, function()
      local now = sched.now()
      late:set(i .. " " .. runs, now - due - runs)
      runs = runs + 1
      print("checked", i)
    end, { name = "task " .. i, times = %d })
  end
  sched.run()
  local micros = {}
  for i = 1, %d do
    for run = 0, %d - 1 do micros[#micros + 1] = late:get(i .. " " .. run) * 1e6 end
  end
  table.sort(micros)
  io.stderr:write(micros[#micros // 2], " ", micros[#micros * 99 // 100], " ", os.clock())
]]):format(TASKS, SECONDS, TASKS, SECONDS)

local FILL <const> = ([[
  WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < %d)
  INSERT INTO sched_runs (started, task, number, attempt, outcome, duration, printed)
  SELECT %d + n, 'task ' || (n %% %d + 1), n / %d + 1, 1, 'succeeded', 10, 0 FROM numbers
]]):format(TASKS * KEPT, (os.time() - 3600) * 1000000, TASKS, TASKS)

local function host(options, source)
  local line = ("build/sched %s -e %s 2>&1 >/dev/null"):format(options, command.quote(source))
  local output <close> = assert(io.popen(line))
  return output:read("n", "n", "n")
end

local function measure(kind)
  local store <close> = stores[kind]()
  local where = store.fresh()
  local options = ("--keep %d --state %s"):format(KEPT, command.quote(where))
  host(options, "")
  store.sql(where, FILL)
  local bare_p50, bare_p99, bare_cpu = host("", HOST)
  local p50, p99, cpu = host(options, HOST)
  local recorded = store.sql(where, "SELECT count(*) FROM sched_runs WHERE outcome = 'succeeded' AND printed > 0")
  return {
    unrecorded = TASKS * SECONDS - recorded,
    p50_us = p50, bare_p50_us = bare_p50, added_p50_us = p50 - bare_p50, p99_us = p99, bare_p99_us = bare_p99,
    extra_cpu_percent = 100 * (cpu - bare_cpu) / SECONDS,
  }
end

common.main {
  history = function() return measure "sqlite" end,
  history_postgres = function() return measure "postgres" end,
}
