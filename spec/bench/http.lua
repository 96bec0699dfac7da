-- The HTTP workloads, against the server in http_peer.c:
--   build/sched spec/bench/http.lua http|libcurl|curl WORKLOAD
local common = require "spec.bench.common"

local JOBS <const>, REQUESTS <const> = 100, 50000 -- as in http_peer.c
local CURL_REQUESTS <const> = 500
local CHECKS <const>, PERIOD <const>, RUNS <const> = 10000, 10, 2
local PEER <const> = arg[-1]:gsub("sched$", "bench/http_peer")

local contestant = table.remove(arg, 1)

local port_file = os.tmpname()
local server <close> = assert(io.popen(("exec %s serve >%s"):format(PEER, port_file), "w")) -- luacheck: ignore 211
local port
repeat
  sched.sleep "5ms"
  port = io.lines(port_file, "n")()
until port
os.remove(port_file)
local site = "http://127.0.0.1:" .. port

sched.configure { workers = common.WORKERS }

local function rate(total, fetch)
  local start = sched.now()
  for _ = 1, JOBS do
    sched.submit(function()
      for _ = 1, total // JOBS do assert(fetch() == "ok") end
    end)
  end
  assert(sched.run())
  return { requests_per_s = total / (sched.now() - start) }
end

local workloads = {}

function workloads.requests()
  if contestant == "http" then return rate(REQUESTS, function() return sched.http(site).body end) end
  if contestant == "curl" then
    return rate(CURL_REQUESTS, function() return sched.exec({ "curl", "-fsS", site }).stdout end)
  end
  return { requests_per_s = assert(sched.exec({ PEER, "requests", site }).stdout:match "=(%d+)") }
end

-- The checks are spread evenly over the period. Of every 100, five are slow and two hang.
function workloads.monitor()
  local failures, lateness, expected_failures = {}, {}, 0
  local start, start_cpu = sched.now() + 0.5, os.clock()
  for i = 1, CHECKS do
    local kind = i % 50 == 0 and "hang" or i % 20 == 1 and "slow" or "quick"
    local url, due = ("%s/%s/%d"):format(site, kind, i), start + PERIOD * i / CHECKS
    if kind == "hang" then expected_failures = expected_failures + RUNS end
    sched.every_rate(due - sched.now(), PERIOD, function()
      lateness[#lateness + 1], due = sched.now() - due, due + PERIOD
      if not sched.http({ url = url, timeout = 3 }).ok then failures[url] = (failures[url] or 0) + 1 end
    end, { times = RUNS })
  end
  assert(sched.run())
  local cpu_share = (os.clock() - start_cpu) / (RUNS * PERIOD)
  for _, count in pairs(failures) do expected_failures = expected_failures - count end
  assert(expected_failures == 0, "the failures were miscounted")
  table.sort(lateness)
  return {
    runs_percent = 100 * #lateness / (CHECKS * RUNS),
    p99_ms = lateness[#lateness * 99 // 100] * 1e3,
    cpu_percent = 100 * cpu_share,
  }
end

common.main(workloads)
