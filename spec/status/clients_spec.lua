-- The programs that people point at a host.
local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"
local http = require "socket.http"

local quote, write = command.quote, command.write

local NAME <const> = [[<img src=x onerror="document.title='owned'">&amp; \ ]]
local ERROR <const> = "</script><b id=injected>no disk</b>"

local JOBS <const> = ([[
  sched.every_rate(0, "1h", function() error(%q, 0) end, { name = %q })
  sched.every_rate(0, "1h", function() end, { name = "line\nbreak \255\0" })
  sched.cron("0 3 * * *", function() end, { name = "backup", tz = "UTC" }):pause()
  sched.submit(function() block() end, { name = "stuck", on = "worker" })
  sched.queue "jobs.db":after("1h", "remind", {})
]]):format(ERROR, NAME)

local function start()
  local host = hosts.start(JOBS)
  host:await(function(status)
    return status.counts.runs == 2 and status.counts.running == 1 and status.queues[1].pending == 1
  end)
  return host
end

describe("Prometheus #slow", function()
  it("finds no fault in the metrics", function()
    local host <close> = start()
    local path = host.folder.path .. "/metrics"
    write(path, host:get "/metrics")
    assert.equal("status 0", hosts.output_of(("promtool check metrics <%s 2>&1; echo status $?"):format(quote(path))))
  end)

  it("scrapes them", function()
    local host <close> = start()
    local folder = host.folder.path
    write(folder .. "/prometheus.yml", cjson.encode { scrape_configs = { {
      job_name = "sched", scrape_interval = "1s", static_configs = { { targets = { "127.0.0.1:" .. host.port } } },
    } } })
    local log, pid = hosts.spawn(("cd %s && exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data %s")
      :format(quote(folder), "--web.listen-address=127.0.0.1:0 2>&1"))
    local _ <close> = setmetatable({}, { __close = function()
      os.execute("kill -KILL " .. pid)
      log:close()
    end })
    local address
    repeat address = assert(log:read "l"):match 'msg="Listening on" address=(%S+)' until address

    local series = hosts.eventually(function()
      local body, status = http.request(("http://%s/api/v1/query?query=sched_task_failures_total==1"):format(address))
      return status == 200 and cjson.decode(body).data.result[1]
    end)
    assert.same({ NAME, "sched" }, { series.metric.task, series.metric.job })
  end)
end)
