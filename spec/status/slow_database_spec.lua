-- A database that does not answer holds up only those who need its answer.
local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"
local stores = require "spec.durable.stores"
local unix = require "socket.unix"

describe("while its database is locked, a host #slow", function()
  local store
  lazy_setup(function() store = stores.postgres() end)
  lazy_teardown(function() store.close() end)

  --- Until the result is closed.
  local function lock(where, tables)
    local client = assert(io.popen(store.client(where) .. " >/dev/null", "w"))
    client:write(("BEGIN; LOCK %s;\n"):format(tables)):flush()
    hosts.eventually(function()
      return store.sql(where, ("SELECT count(*) FROM pg_locks WHERE granted AND mode = 'AccessExclusiveLock'"
        .. " AND relation = '%s'::regclass"):format(tables)) == "1"
    end)
    return client
  end

  it("answers others while a stored job is being triggered", function()
    local where = store.fresh()
    local host <close> = hosts.start(([[
      local queue = sched.queue %q
      queue:handle("backup", function() say "ran" end)
      queue:every_rate("1h", "backup", {}, { key = "hourly" })
    ]]):format(where))
    local held <close> = lock(where, "sched_jobs")
    local client = unix.stream()
    assert(client:connect(host.socket))
    client:send '{"verb": "trigger", "name": "hourly"}\n'
    assert.equal(0, host:sched "status".status)
    assert.equal("ok\n", host:get "/healthz")
    held:close()
    assert.same({ stored = 1, matched = 0 }, cjson.decode((client:receive "*a")))
    client:close()
    host:hear "ran"
  end)

  it("keeps each viewer's answer for that viewer", function()
    local where = store.fresh()
    local host <close> = hosts.start([[
      sched.every_rate("1h", function() end, { name = "a" })
      sched.every_rate("1h", function() end, { name = "b" })
    ]], { words = "--state " .. command.quote(where) })
    host:sched("trigger", "a", "--wait")
    host:api "runs?key=a"
    local held <close> = lock(where, "sched_runs")
    assert.equal(202, host:request("GET", "/api/runs?key=a").status)
    held:close()
    host:api "runs?key=b"
    local _ <close> = lock(where, "sched_runs")
    assert.equal(1, #cjson.decode(host:get "/api/runs?key=a").runs)
  end)

  it("gives each viewer as many dead jobs as it asked for", function()
    local where = store.fresh()
    local host <close> = hosts.start(([[
      local queue = sched.queue %q
      queue:handle("mail", function() error "no address" end, { retry = 1 })
      for _ = 1, 3 do queue:submit("mail", {}) end
    ]]):format(where))
    local name = host:await(function(status) return status.queues[1].dead == 3 end).queues[1].name
    local dead = "dead?queue=" .. require "socket.url".escape(name) .. "&limit="
    local held <close> = lock(where, "sched_jobs")
    assert.equal(202, host:request("GET", "/api/" .. dead .. 1).status)
    held:close()
    assert.equal(3, #host:api(dead .. 10).jobs)
  end)
end)
