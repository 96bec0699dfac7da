-- What the page is told of past runs, of the order of tasks, and of dead jobs.
local command = require "spec.support.command"
local escape = require "socket.url".escape
local hosts = require "spec.status.host"
local stores = require "spec.durable.stores"

local function column(list, field)
  local values = {}
  for i, item in ipairs(list) do values[i] = item[field] end
  return values
end

local function runs_of(host, key, more) return host:api(("runs?key=%s&limit=1000&%s"):format(key, more or "")).runs end

local function in_full(host, key, run) return runs_of(host, key, "id=" .. run.id)[1] end

local function idle_after(host, runs)
  return host:await(function(status) return status.counts.runs == runs and status.workers.busy == 0 end)
end

describe("past runs in memory", function()
  it("have each run once, and keep a failure that many successes have followed", function()
    local host <close> = hosts.start [[
      sched.every_delay(0, "2ms", function(task)
        local run = task:info().runs
        if run == 0 then error(("long "):rep(5000) .. "cause", 0) end
        if run % 2 == 0 then sched.log("debug", "run " .. run) end
        if run == 60 then task:pause() end
      end, { name = "sync" })
    ]]
    idle_after(host, 61)
    local runs = hosts.eventually(function()
      local runs = runs_of(host, "sync")
      return #runs == 24 + 12 + 1 and runs[1].seconds and runs
    end)
    assert.same({ 7, 0, 7, 0 }, table.move(column(runs, "printed"), 1, 4, 1, {}))
    assert.equal("run 60\n", in_full(host, "sync", runs[1]).output)
    local failure = in_full(host, "sync", runs[#runs])
    assert.equal(("long "):rep(5000) .. "cause", failure.error)
    assert.matches("jobs.lua:3: in function", failure.traceback)
    assert.same({ failure.id }, column(runs_of(host, "sync", "failed=1"), "id"))
  end)

  it("have a duration, however short they are and however late they start", function()
    local host <close> = hosts.start([[
      sched.submit(function() block() end, { on = "worker" })
      for _ = 1, 50 do sched.every_rate(0, "1h", function() end, { on = "worker" }) end
      sched.sleep "30ms"
    ]], { words = "--workers 1" })
    host:unblock()
    for _, task in ipairs(idle_after(host, 51).tasks) do assert.is_true(task.recent[1].seconds > 0) end
  end)

  it("keep apart the output of runs that share a name, and show it before they end", function()
    local host <close> = hosts.start([[
      for i = 1, 2 do
        sched.submit(function() io.stderr:write("from ", i, "\n") sched.sleep "1h" end, { name = "a\255" })
      end
    ]], { words = "--grace 0" })
    local key = "a%5Cxff"
    local runs = hosts.eventually(function()
      local runs = runs_of(host, key)
      return #runs == 2 and runs[1].printed == 7 and runs[2].printed == 7 and runs
    end)
    assert.same({ "running", "running" }, column(runs, "outcome"))
    assert.equal(2, host:api("overview?key=" .. key).total)
  end)

  it("are bounded, and a flood of one-shots leaves those of a repeating task", function()
    local host <close> = hosts.start [[
      sched.every_rate(0, "1h", function() sched.log("debug", "saved") end, { name = "backup" })
      for i = 1, 100 do
        sched.submit(function() sched.log("debug", ("x"):rep(1e5)) end, { name = "once" .. i }):wait()
      end
    ]]
    idle_after(host, 101)
    assert.same({}, runs_of(host, "once1"))
    local last = in_full(host, "once100", runs_of(host, "once100")[1])
    assert.same({ 100001, 65536 }, { last.printed, #last.output })
    assert.equal("saved\n", in_full(host, "backup", runs_of(host, "backup")[1]).output)
  end)
end)

describe("the page's list", function()
  it("is in the order of people's names, however many there are", function()
    local host <close> = hosts.start [[
      for i = 1, 3000 do sched.after("1h", print, { name = (i % 2 == 0 and "Job " or "job ") .. i * 1237 % 3000 }) end
    ]]
    local function names(query)
      local ids = table.concat(host:api("overview?limit=3&" .. query).order, ",")
      return table.concat(column(host:api("tasks?ids=" .. ids), "name"), ",")
    end
    assert.equal("Job 0,job 1,Job 2", names "sort=name")
    assert.equal("job 2999,Job 2998,job 2997", names "sort=name&reverse=1")
    assert.equal("job 99,job 199,job 299", names "sort=runs&search=99")
  end)
end)

for _, kind in ipairs { "sqlite", "postgres" } do
  describe(("with a database in %s%s"):format(kind, kind == "postgres" and " #slow" or ""), function()
    local store
    lazy_setup(function() store = stores[kind]() end)
    lazy_teardown(function() store.close() end)

    it("a restart keeps the failures, the last error and the recent runs", function()
      local options = { words = "--state " .. command.quote(store.fresh()) }
      local source = [[
        sched.every_rate("1h", function(task) assert(task:info().runs == 0, "disk full") end, { name = "backup" })
        sched.every_rate("1h", function(task) assert(task:info().runs > 0, "at first") end, { name = "mended" })
      ]]
      local first <close> = hosts.start(source, options)
      for _, name in ipairs { "mended", "mended", "backup", "backup", "backup" } do
        first:sched("trigger", name, "--wait")
      end
      hosts.terminate(first)

      local host <close> = hosts.start(source, options)
      local status = host:await(function(status) return status.counts.failing == 1 end)
      assert.same({ { "backup", "mended" }, { 2, 1 } },
        { column(status.failures, "name"), column(status.failures, "count") })
      assert.same({ true, false, false }, column(host:task "backup".recent, "ok"))
      assert.matches("disk full", host:task "backup".last_error.message)
      assert.matches("at first", host:task "mended".last_error.message)
      assert.matches("jobs.lua:1: in function", in_full(host, "backup", runs_of(host, "backup")[1]).traceback)

      host:sched("trigger", "backup", "--wait")
      assert.same({ 3, 4 }, { host:status().failures[1].count, #host:task "backup".recent })
    end)

    it("a dead job has both ends of a long error", function()
      local host <close> = hosts.start(([[
        local queue = sched.queue %q
        queue:handle("mail", function() error("start" .. ("é"):rep(5000) .. "cause", 0) end, { retry = 1 })
        queue:submit("mail", { to = "ann" })
      ]]):format(store.fresh()))
      local name = host:await(function(status) return status.queues[1].pending end).queues[1].name
      local job = hosts.eventually(function() return host:api("dead?queue=" .. escape(name)).jobs[1] end)
      assert.same({ "start...cause", '{"to":"ann"}' }, { job.error:gsub("é", ""), job.data })
      assert.equal("this host does not have it open", host:api "dead?queue=other".problem)
    end)

    if kind == "sqlite" then
      it("a restart keeps every failing task failing, however many there are #slow", function()
        local options = { words = "--state " .. command.quote(store.fresh()) }
        local source = [[
          for i = 1, 10100 do sched.every_rate(0, "1h", function() error("down", 0) end, { name = "check " .. i }) end
        ]]
        local first <close> = hosts.start(source, options)
        idle_after(first, 10100)
        hosts.terminate(first)

        local host <close> = hosts.start(source, options)
        assert.equal(10100, host:await(function(status) return status.counts.failing > 0 end).counts.failing)
        assert.equal("down", host:status "limit=1".tasks[1].last_error.message)
      end)
    else
      it("the server answers while the tables are locked, and has their rows afterwards", function()
        local where = store.fresh()
        local host <close> = hosts.start(([[
          local queue = sched.queue %q
          queue:handle("mail", function() error("no address", 0) end, { retry = 1 })
          queue:submit("mail", {})
        ]]):format(where), { words = "--state " .. command.quote(where) })
        local name = host:await(function(status) return status.queues[1].dead == 1 end).queues[1].name
        local dead = "dead?queue=" .. escape(name)
        local client = assert(io.popen(store.client(where) .. " >/dev/null", "w"))
        client:write "BEGIN; LOCK sched_runs, sched_jobs;\n":flush()
        hosts.eventually(function()
          return store.sql(where, "SELECT count(*) FROM pg_locks WHERE granted AND mode = 'AccessExclusiveLock'"
            .. " AND relation IN ('sched_runs'::regclass, 'sched_jobs'::regclass)") == "2"
        end)
        for _, target in ipairs { "runs?key=mail", dead } do
          assert.equal(202, host:request("GET", "/api/" .. target).status)
        end
        assert.same({ "no address" }, column(runs_of(host, "mail", "memory=1&failed=1"), "error"))
        client:close()
        hosts.eventually(function() return host:api "runs?key=mail".source == "state" end)
        local answer = hosts.eventually(function()
          local answer = host:api(dead)
          return answer.jobs[1] and answer
        end)
        assert.same({ "no address" }, column(answer.jobs, "error"))
        assert.matches("no address", command.raw { "queue", answer.where, "list" }.stdout)
      end)
    end
  end)
end
