local scripts = ...
local holds = scripts.holds

it("keeps a count in an upvalue right, however wide the handler", holds [[
  local queue, count, sum = sched.queue(WHERE), 0, 0
  queue:batch(function() for n = 1, 3000 do queue:submit("add", n) end end)
  queue:handle("add", function(n)
    count, sum = count + 1, sum + n
    assert(sched.worker())
    if count == 3000 then sched.shutdown() end
  end, { concurrency = 4 })
  sched.run()
  same({ sum, counts(queue) }, { 4501500, "0 0 0" })
]])

it("runs as many at once as it is told, and no more", holds [[
  local queue, tally = sched.queue(WHERE), sched.shared "tally"
  queue:batch(function() for _ = 1, 12 do queue:submit "wide" end end)
  queue:handle("wide", function()
    if tally:incr "inside" > 3 then tally:set("crowded", true) end
    meet(3)
    sched.sleep "1ms"
    tally:incr("inside", -1)
    if tally:incr "done" == 12 then sched.shutdown() end
  end, { concurrency = 3, retry = false })
  sched.run()
  same({ counts(queue), tally:get "crowded" }, { "0 0 0" })
]])

it("lets a handler on a worker enqueue, and open a queue", holds [[
  local queue = sched.queue(WHERE)
  queue:handle("chain", function(n)
    assert(sched.worker())
    if n == 5 then return sched.shutdown() end
    local target = n % 2 == 0 and queue or sched.queue(WHERE)
    target:batch(function() target:submit("chain", n + 1) end)
  end, { retry = false })
  queue:submit("chain", 1)
  sched.run()
  same(counts(queue), "0 0 0")
]])

it("retries under one id with growing delays, keeps the dead, and runs them again on request", holds [[
  local queue, runs, failures, broken = sched.queue(WHERE), {}, 0, true
  sched.configure { on_error = "stop", on_failure = function() failures = failures + 1 end }
  local id = queue:submit("flaky", nil, { key = "k" })
  queue:handle("flaky", function(_, job)
    runs[#runs + 1] = { id = job.id, attempt = job.attempt, fence = job.fence, at = sched.now() }
    if broken then error("no luck \xff\0", 0) end
  end, { retry = { attempts = 3, delay = "10ms", factor = 3 } })
  settles(queue, "0 0 1")
  local dead = queue:list("dead")[1]
  same({ dead.id, dead.attempts, dead.error }, { id, 3, "no luck ??" })
  assert(runs[2].at - runs[1].at > 0.009 and runs[3].at - runs[2].at > 0.029)
  broken = false
  same({ queue:retry "k", queue:retry(id), queue:retry() }, { true, false, 0 })
  finish(queue, "0 0 0")
  for i, attempt in ipairs { 1, 2, 3, 1 } do
    same({ runs[i].id, runs[i].attempt, i == 1 or runs[i].fence > runs[i - 1].fence }, { id, attempt, true })
  end
  same(failures, 1)
]])

it("retries by default, and counts a timeout as a failure", holds [[
  local queue = sched.queue(WHERE)
  queue:handle("fails", function() error "once" end)
  queue:handle("hangs", function() while sched.now() do end end, { timeout = "10ms", retry = 1 })
  queue:submit "fails"
  queue:submit "hangs"
  eventually(function() return (queue:list("pending")[1] or {}).error end)
  finish(queue, "1 0 1")
  assert(queue:list("dead")[1].error:find "time")
]])

it("leaves jobs with no handler alone, and says so once", function()
  local result = scripts.passes [[
    local queue = sched.queue(WHERE)
    queue:batch(function() for _ = 1, 50 do queue:submit "stranger" end end)
    queue:submit "known"
    queue:handle("known", function() end)
    finish(queue, "50 0 0")
    same(sql "SELECT max(attempts), max(fence) FROM sched_jobs", "0|0")
  ]]
  assert.equal(1, select(2, result.stderr:gsub('has jobs for "stranger", which has no handler', "")))
end)

it("releases what it has not started when it shuts down, with no attempt spent", holds [[
  local queue, count = sched.queue(WHERE), 0
  queue:batch(function() for _ = 1, 2000 do queue:submit "step" end end)
  queue:handle("step", function()
    count = count + 1
    if count == 500 then sched.shutdown() end
  end)
  sched.run()
  same(sql "SELECT count(*), max(state), max(attempts) FROM sched_jobs", "1500|0|0")
]])

it("releases a job whose run is interrupted", holds [[
  local queue, started = sched.queue(WHERE), false
  queue:submit "long"
  queue:handle("long", function() started = true; sched.sleep "1h" end, { retry = false })
  eventually(function() return started end)
  sched.shutdown_now()
  sched.run()
  same(sql "SELECT state, attempts FROM sched_jobs", "0|0")
]])

it("can be paused, resumed and triggered like any task", holds [[
  local queue, count = sched.queue(WHERE), 0
  queue:handle("step", function() count = count + 1 end)
  local task = sched.tasks()[1]
  same({ task:info().name, task:info().kind, task:trigger() }, { "step", "handler", true })
  sched.sleep "5ms"
  task:pause()
  queue:submit "step"
  sched.sleep "20ms"
  settles(queue, "1 0 0")
  same(count, 0)
  task:resume()
  finish(queue, "0 0 0")
  same(count, 1)
]])

it("hands over to a reloaded script", function()
  local where = scripts.fresh()
  local version = [[
    local queue = sched.queue(arg[1])
    local id = queue:every_rate("1h", "step")
    assert(S:update("id", function(first) return first or id end) == id)
    queue:handle("step", function(n) ]]
  local result = require("spec.command.drill").run({
    version .. [[ S:incr("sum", n); if n == 1 then reload(); await "current" end end)
      queue:batch(function() for n = 1, 100 do queue:submit("step", n) end end)]],
    version .. [[ if S:incr("sum", n) == 5050 then print "all"; signal "TERM" end end)
      soon(function() S:incr "current" end)]],
  }, { args = { where } })
  assert.same({ 0, "all\n" }, { result.status, result.stdout }, result.stderr)
end)

it("is a wait to placement, so a job does not read a stale copy after it", holds [[
  local queue, setting = sched.queue(WHERE), "old"
  local task
  locked(function()
    task = sched.submit(function() queue:submit "a"; return setting end)
    eventually(function() return task:state() == "running" end)
    setting = "new"
  end)
  same(task:get(), "new")
]])

it("frees a handler's name if it was refused or has been cancelled", holds [[
  local queue, seen = sched.queue(WHERE), nil
  local file = io.tmpfile()
  raises("cannot run on a worker", queue.handle, queue, "a", function() file:write "x" end, { on = "worker" })
  queue:handle("a", function() seen = "old" end)
  local task = sched.tasks()[1]
  task:cancel()
  task:wait()
  queue:handle("a", function() seen = "new" end)
  queue:submit "a"
  finish(queue, "0 0 0")
  same(seen, "new")
]])

it("gives a handler the options that decorate sets", holds [[
  sched.configure { decorate = function(fn, options)
    options.timeout, options.retry = "10ms", 1
    return fn
  end }
  local queue, options = sched.queue(WHERE), { concurrency = 2 }
  queue:handle("slow", function() sched.sleep "1h" end, options)
  queue:submit "slow"
  finish(queue, "0 0 1")
  local dead = queue:list("dead")[1]
  same({ dead.attempts, dead.error:match "timeout", options }, { 1, "timeout", { concurrency = 2 } })
]])
