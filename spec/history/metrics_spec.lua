local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"
local http = require "socket.http"
local new_state = require "spec.history.state"
local stores = require "spec.durable.stores"

local HOUR <const> = 3600

-- Its period is so long that a restart makes no run up.
local function backup(delay, body)
  return ("sched.every_rate(%s, '1000h', function() %s end, { name = 'nightly backup' })"):format(delay, body or "")
end

describe("the metrics, after a restart", function()
  local store
  lazy_setup(function() store = stores.sqlite() end)
  lazy_teardown(function() store.close() end)

  --- A host that follows one which ran `source` that many hours ago.
  local function restarted(source, hours)
    local state <close> = new_state(store)
    state:run(source .. " sched.shutdown()", { at = os.time() - hours * HOUR })
    return hosts.start(source:match "^[^\n]*", { words = "--state " .. command.quote(state.where) })
  end

  local function series(host)
    local metrics, values = host:metrics(), {}
    for i, name in ipairs { "runs_total", "failures_total", "last_success_timestamp_seconds" } do
      values[i] = metrics[("sched_task_%s{task=\"nightly backup\"}"):format(name)]
    end
    if values[3] > 0 then values[3] = (os.time() + 60 - values[3]) // HOUR end
    return values
  end

  it("keep a task's counts and its last success", function()
    local host <close> = restarted(backup(0) .. "\nrecorded(1)", 5)
    assert.same({ 1, 0, 5 }, series(host))
    host:sched("trigger", "nightly backup", "--wait")
    hosts.eventually(function() return series(host)[1] == 2 end)
    assert.same({ 2, 0, 0 }, series(host))
  end)

  it("show no success for a task that has only failed", function()
    local host <close> = restarted(backup(0, "error()") .. "\nrecorded(1, 'failed')", 5)
    assert.same({ 1, 1, 0 }, series(host))
  end)

  it("count from its first declaration for a task that has never run", function()
    local host <close> = restarted(backup "'999h'" .. "\n", 5)
    assert.same({ 0, 0, 5 }, series(host))
  end)

  it("fire the manual's alert in Prometheus only while the backup is stale #slow", function()
    local stale <close> = restarted(backup(0) .. "\nrecorded(1)", 27)
    local fresh <close> = restarted(backup(0) .. "\nrecorded(1)", 25)
    local folder, targets = stale.folder.path, { "127.0.0.1:" .. stale.port, "127.0.0.1:" .. fresh.port }
    local rule = assert(command.read "docs/operating.md":match "```yaml\n(%- alert: BackupIsStale.-)```")
    command.write(folder .. "/rules.yml", "groups:\n- name: manual\n  rules:\n" .. rule:gsub("[^\n]+", "  %0"))
    command.write(folder .. "/prometheus.yml", cjson.encode {
      global = { scrape_interval = "200ms", evaluation_interval = "200ms" },
      rule_files = { "rules.yml" },
      scrape_configs = { { job_name = "sched", static_configs = { { targets = targets } } } },
    })
    local log, pid = hosts.spawn(("cd %s && exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data %s")
      :format(command.quote(folder), "--web.listen-address=127.0.0.1:0 2>&1"))
    finally(function()
      os.execute("kill -KILL " .. pid)
      log:close()
    end)
    local address
    repeat address = assert(log:read "l"):match 'msg="Listening on" address=(%S+)' until address
    local function query(text)
      local body, status = http.request(("http://%s/api/v1/query?query=%s"):format(address, text))
      return status == 200 and cjson.decode(body).data.result or {}
    end

    hosts.eventually(function() return #query "sched_task_runs_total" == 2 and query "ALERTS"[1] end)
    local alerts = query "ALERTS"
    assert.same({ 1, "firing", targets[1] }, { #alerts, alerts[1].metric.alertstate, alerts[1].metric.instance })
    stale:sched("trigger", "nightly backup")
    hosts.eventually(function() return #query "ALERTS" == 0 and #query "sched_task_runs_total==2" == 1 end)
  end)
end)
