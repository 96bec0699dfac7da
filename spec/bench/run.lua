-- Runs the benchmark, from the repository's root:
--   lua5.4 spec/bench/run.lua [--rounds N] [workload ...]
-- The JDK on PATH competes, and so does the one that JDK25_HOME names.
--
-- Timings swing from one moment to the next, so the contestants take turns and a verdict rests on
-- the median of the ratios within each round. Exits with 1 if a contestant failed; a missed target
-- is only reported.
local common = require "spec.bench.common"
local workloads = require "spec.bench.targets"

local contestants, any_failed = {}, false

local function printf(format, ...) print(format:format(...)) end

local function quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

-- What `command` printed, or nil if it failed.
local function output_of(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read("a")
  return pipe:close() and output
end

local function find(list, wanted)
  for _, value in ipairs(list) do
    if value == wanted then return true end
  end
  return false
end

local function median(values)
  table.sort(values)
  return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
end

local function enter(kind, name, command, probe)
  if probe and not output_of(probe .. " 2>/dev/null") then return printf("absent: %s", name) end
  contestants[#contestants + 1] = { kind = kind, name = name, command = command }
end

-- Enters the pools of the JDK whose programs start with `prefix`, and returns its version.
local function enter_jdk(prefix, label, entered_version)
  local banner = output_of(quoted(prefix .. "javac") .. " -version 2>/dev/null")
  local version = tonumber(banner and banner:match("javac (%d+)"))
  if not version or version < 17 then return printf("absent: %s (17 or later)", label) end
  if version == entered_version then return version end

  local classes = "build/bench/jdk" .. version
  assert(os.execute(("%s -d %s spec/bench/Peers.java"):format(quoted(prefix .. "javac"), classes)))
  local java = ("%s -cp %s Peers "):format(quoted(prefix .. "java"), classes)
  enter("stpe", ("JDK %d ScheduledThreadPoolExecutor"):format(version), java .. "stpe")
  if version >= 25 then
    enter("forkjoin", ("JDK %d ForkJoinPool"):format(version), java .. "forkjoin")
  end
  return version
end

local function enter_everyone()
  enter("c", "sched, C API", "build/bench/c_api", "test -x build/bench/c_api")
  enter("lua", "sched, Lua API", "build/sched spec/bench/lua_api.lua", "test -x build/sched")
  enter("module", "sched, under lua5.4", "env LUA_CPATH='build/lua/?.so;;' lua5.4 spec/bench/lua_api.lua",
    "test -f build/lua/sched.so")
  enter("history", "sched, history", "build/sched spec/bench/history.lua", "test -f build/lua/sched_sqlite.so")
  enter("status", "sched, status", "build/sched spec/bench/scrape.lua", "test -f build/lua/sched_status.so")
  enter("waits", "sched, on two workers", "build/sched spec/bench/waiting.lua sched", "test -x build/sched")
  enter("waits_home", "sched, in one state", "build/sched spec/bench/waiting.lua home", "test -x build/sched")
  for _, peer in ipairs { "luv", "cqueues" } do
    enter("waits_" .. peer, peer, "lua5.4 spec/bench/waiting.lua " .. peer, ("lua5.4 -l %s -e ''"):format(peer))
  end
  for kind, name in pairs { http = "sched.http", libcurl = "bare libcurl", curl = "sched.exec of curl" } do
    enter(kind, name, "build/sched spec/bench/http.lua " .. kind, "test -x build/bench/http_peer")
  end
  enter("commands", "sched, commands", "build/sched spec/bench/commands.lua", "test -x build/sched")
  enter("everyday", "sched", "build/sched spec/bench/everyday.lua default", "test -x build/sched")
  enter("everyday_home", 'on = "home"', "build/sched spec/bench/everyday.lua home", "test -x build/sched")
  enter("everyday_module", "sched, under lua5.4",
    "env LUA_CPATH='build/lua/?.so;;' lua5.4 spec/bench/everyday.lua default", "test -f build/lua/sched.so")
  enter("everyday_luv", "luv", "lua5.4 spec/bench/everyday.lua luv", "lua5.4 -l luv -e ''")
  enter("captures", "sched", "build/sched spec/bench/captures.lua default", "test -x build/sched")
  enter("captures_home", 'on = "home"', "build/sched spec/bench/captures.lua home", "test -x build/sched")
  enter("luv", "luv", "lua5.4 spec/bench/luv_peer.lua", "lua5.4 -l luv -e ''")
  enter("plain", "plain Lua", "lua5.4 spec/bench/plain_peer.lua")
  enter("calendar", "sched, calendar", "build/bench/cron_next", "test -x build/bench/cron_next")
  -- Debian's packages are for its own Python, which need not be the first on PATH.
  enter("apscheduler", "APScheduler", "/usr/bin/python3 spec/bench/apscheduler_peer.py",
    "/usr/bin/python3 -c 'import apscheduler'")
  enter("durable", "sched, durable", "lua5.4 spec/bench/durable.lua sched", "test -f build/lua/sched_json.so")
  enter("sql", "bare SQL", "lua5.4 spec/bench/durable.lua sql", "test -x build/bench/durable_sql")
  enter("jobstore", "APScheduler on SQLite", "lua5.4 spec/bench/durable.lua apscheduler",
    "/usr/bin/python3 -c 'import apscheduler, sqlalchemy'")
  local version, home = enter_jdk("", "a JDK on PATH"), os.getenv("JDK25_HOME") or ""
  if home ~= "" then
    enter_jdk(home .. "/bin/", "the JDK in JDK25_HOME", version)
  elseif (version or 0) < 25 then
    print("absent: JDK 25 (set JDK25_HOME)")
  end
end

local function of_kinds(kinds)
  local chosen = {}
  for _, contestant in ipairs(contestants) do
    if find(kinds, contestant.kind) then chosen[#chosen + 1] = contestant end
  end
  return chosen
end

-- Maps each contestant that finished to its figures.
local function play_round(workload)
  local round = {}
  for _, contestant in ipairs(of_kinds(workload.kinds)) do
    local command = contestant.command .. " " .. workload.name
    local output = output_of("timeout --foreground -k 5 600 " .. command)
    if output then
      round[contestant] = {}
      for key, value in output:gmatch("([%w_]+)=(%S+)") do
        round[contestant][key] = tonumber(value)
      end
    else
      printf("  failed: %s", command)
      any_failed = true
    end
  end
  return round
end

local function print_medians(contestant, rounds)
  local series, cells = {}, {}
  for _, round in ipairs(rounds) do
    for key, value in pairs(round[contestant] or {}) do
      series[key] = series[key] or {}
      table.insert(series[key], value)
    end
  end
  for i, key in ipairs(common.sorted_keys(series)) do
    cells[i] = ("%s=%.2f"):format(key, median(series[key]))
  end
  printf("  %-36s %s", contestant.name, table.concat(cells, "  "))
end

-- The value that `target` bounds in one round, or nil if a figure is lacking.
local function score(target, ours, round)
  local value = round[ours] and round[ours][target.figure]
  if not value or not target.against then return value end

  local key, sign, best = target.best_at or target.figure, target.at_least and 1 or -1, nil
  for _, peer in ipairs(of_kinds(target.against)) do
    local figures = round[peer]
    if figures and (not best or sign * figures[key] > sign * best[key]) then best = figures end
  end
  return best and value / best[target.figure]
end

local function judge(subject, value, bounds)
  local met = value >= (bounds.at_least or -math.huge) and value <= (bounds.at_most or math.huge)
  printf("  %-7s %s = %.2f (at %s %.3g)", met and "met" or "missed", subject, value,
    bounds.at_least and "least" or "most", bounds.at_least or bounds.at_most)
end

local function judge_mean(mean)
  local product = 1
  for _, value in ipairs(mean) do product = product * value end
  judge("geometric mean of " .. mean.name, product ^ (1 / #mean), mean)
end

local function print_verdict(target, ours, rounds)
  local subject = ("%s: %s"):format(ours.name, target.figure)
  if target.against then
    local peers = of_kinds(target.against)
    local rival = #target.against > 1 and "peer" or target.against[1]
    subject = subject .. " / " .. (#peers == 1 and peers[1].name or "best " .. rival)
  end
  local scores = {}
  for _, round in ipairs(rounds) do scores[#scores + 1] = score(target, ours, round) end
  if #scores == 0 then return printf("  %-7s %s: not measured", "", subject) end

  judge(subject, median(scores), target)
  if target.mean then table.insert(target.mean, median(scores)) end
  if target.mean and #target.mean == target.mean.count then judge_mean(target.mean) end
end

local function measure(workload, round_count)
  printf("\n%s", workload.name)
  local rounds = {}
  for i = 1, workload.rounds or round_count do rounds[i] = play_round(workload) end
  for _, contestant in ipairs(of_kinds(workload.kinds)) do print_medians(contestant, rounds) end
  for _, target in ipairs(workload) do
    for _, ours in ipairs(of_kinds(target.of)) do print_verdict(target, ours, rounds) end
  end
end

local function parse_arguments()
  local names, chosen, round_count = {}, {}, 3
  for i, workload in ipairs(workloads) do names[i] = workload.name end
  while arg[1] do
    local word = table.remove(arg, 1)
    if word == "--rounds" and (arg[1] or ""):match("^[1-9]%d*$") then
      round_count = tonumber(table.remove(arg, 1))
    elseif find(names, word) then
      chosen[#chosen + 1] = word
    else
      io.stderr:write("usage: lua5.4 spec/bench/run.lua [--rounds N] [workload ...]\n",
        "workloads: ", table.concat(names, " "), "\n")
      os.exit(2)
    end
  end
  if #chosen > 0 then return chosen, round_count end
  for _, workload in ipairs(workloads) do
    if not workload.on_request then chosen[#chosen + 1] = workload.name end
  end
  return chosen, round_count
end

local chosen, round_count = parse_arguments()
io.stdout:setvbuf("line")
enter_everyone()
for _, workload in ipairs(workloads) do
  if find(chosen, workload.name) then measure(workload, round_count) end
end
os.exit(not any_failed)
