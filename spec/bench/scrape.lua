-- What --listen and --control cost, and how soon they answer: build/sched spec/bench/scrape.lua WORKLOAD
local command = require "spec.support.command"
local common = require "spec.bench.common"
local hosts = require "spec.status.host"
local http = require "socket.http"
local sched = require "sched"
local socket = require "socket"

local workloads = {}

local function median(values)
  table.sort(values)
  return values[#values // 2 + 1]
end

-- The rate of `periodic`, made long enough for several scrapes. With `interval`, it is scraped that often.
local function periodic(options, interval)
  local longer = command.quote "require('spec.bench.common').PERIODIC_RUNS = 2500"
  local output <close> =
    assert(io.popen(("build/sched %s -e %s spec/bench/lua_api.lua periodic 2>&1"):format(options, longer)))
  if interval then
    local url, scrapes = output:read "l":match "http://%S+/" .. "metrics", 0
    socket.sleep(interval / 2)
    while select(2, http.request(url)) == 200 do
      scrapes = scrapes + 1
      socket.sleep(interval)
    end
    assert(scrapes > 0, "it was never scraped")
  end
  return assert(tonumber(output:read "a":match "million_per_s=(%S+)"), "the workload failed")
end

-- One scrape a second costs less than the rate swings, so a hundred a second are measured too.
function workloads.scrape()
  local off, on = periodic "", periodic "--listen 0"
  local scraped, hammered = periodic("--listen 0", 1), periodic("--listen 0", 0.01)
  return {
    listen_percent = 100 * (1 - on / off),
    scrape_percent = 100 * (1 - scraped / on),
    scrape_100_per_s_percent = 100 * (1 - hammered / on),
  }
end

-- A million tasks in no order, each with its own name. The script and both workers are blocked.
local CROWDED <const> = ([[
  for i = 1, %d do sched.after(3600 + math.random() * 3600, function() return i end, { name = "order " .. i }) end
  for _ = 1, 2 do sched.submit(function() block() end, { on = "worker" }) end
  say "ready"
  block()
  os.exit(0)
]]):format(common.ONE_SHOTS)

-- Each figure is the median of five answers. Those of the command include starting it.
function workloads.inspect()
  local host <close> = hosts.start(CROWDED, { words = "--workers 2" })
  host:await(function(status) return status.workers.busy == 2 and status.counts.tasks == common.ONE_SHOTS + 2 end)
  local function page(query)
    return function() assert(#host:status(query).tasks > 0) end
  end
  local function run(words)
    local line = ("build/sched %s --control %s >/dev/null"):format(words, command.quote(host.socket))
    return function() assert(os.execute(line)) end
  end
  local figures = { slowest_ms = 0 }
  for name, ask in pairs {
    metrics_ms = function() assert(host:metrics().sched_tasks_pending == common.ONE_SHOTS) end,
    first_page_ms = page "offset=0",
    middle_page_ms = page("offset=" .. common.ONE_SHOTS // 2),
    last_page_ms = page("offset=" .. common.ONE_SHOTS - 10),
    search_ms = page "search=R%2077777",
    status_ms = run "status",
    pause_ms = run "pause 'order 777777'",
  } do
    local times = {}
    for i = 1, 5 do
      local start = sched.now()
      ask()
      times[i] = (sched.now() - start) * 1e3
    end
    figures[name] = median(times)
    figures.slowest_ms = math.max(figures.slowest_ms, figures[name])
  end
  return figures
end

common.main(workloads)
