local scripts = ...
local holds = scripts.holds

for _, on in ipairs { "home", "worker" } do
  it("snoozes with no attempt spent, and fails at once, whatever catches it, on " .. on, function()
    local result = scripts.passes(([[
      local queue, tally = sched.queue(WHERE), sched.shared "tally"
      queue:handle("step", function(how, job)
        local runs = tally:incr(how)
        raises("with a colon", job.snooze, 1)
        if how == "snoozes" and runs < 4 then pcall(job.snooze, job, "1ms"); tally:incr "went on" end
        if how == "fails" then job:fail { code = 7 } end
        if how == "swallows" then pcall(job.fail, job, "caught") end
        return job.attempt
      end, { on = %q, retry = { attempts = 2, delay = 0 }, keep = "1h" })
      for _, how in ipairs { "snoozes", "fails", "swallows" } do queue:submit("step", how, { key = how }) end
      finish(queue, "0 0 2")
      same({ tally:get "snoozes", tally:get "fails", tally:get "swallows", tally:get "went on" }, { 4, 1, 1 })
      same({ queue:get("snoozes").result, queue:get("fails").error, queue:get("swallows").error },
        { 1, "{ code=7 }", "caught" })
      same({ sched.stats().failed, sched.stats().interrupted }, { 1, 0 })
    ]]):format(on))
    assert.not_matches("interrupted", result.stderr)
  end)
end

it("shows a snooze as neither a failure nor an interruption", holds [[
  local queue, errors, closed = sched.queue(WHERE), {}, 0
  sched.configure { after_run = function(_, why) errors[#errors + 1] = why end }
  queue:handle("step", function(_, job)
    local _ <close> = setmetatable({}, { __close = function() closed = closed + 1 end })
    if job.fence == 1 then job:snooze(0) end
  end, { timeout = "1m" })
  queue:submit "step"
  local task = sched.tasks()[1]
  finish(queue, "0 0 0")
  same({ closed, task:info().failures, errors, task:info().last_error }, { 2, 0, {} })
]])

it("refuses to snooze a job from outside its attempt", holds [[
  local queue, kept = sched.queue(WHERE), nil
  queue:handle("step", function(_, job)
    if kept then raises("only the job's own handler", kept.snooze, kept, 1) end
    kept = job
    queue:after("1h", "other", job)
  end, { retry = false })
  queue:batch(function() queue:submit "step"; queue:submit "step" end)
  eventually(function() return queue:stats { handler = "other" }.pending == 2 end)
  finish(queue, "2 0 0")
  raises("only the job's own handler", kept.fail, kept)
]])

it("keeps finished jobs with their results for as long as it is told", holds [[
  local queue = sched.queue(WHERE, { lease = "100ms" })
  local function step(data) return data == "odd" and print or { twice = data * 2 } end
  queue:handle("kept", step, { keep = "1h" })
  queue:handle("brief", step, { keep = "1ms" })
  queue:handle("plain", step)
  local id, odd = queue:submit("kept", 21, { key = "k", priority = 2, serial = "s" }), queue:submit("kept", "odd")
  local gone = { queue:submit("brief", 1), queue:submit("plain", 1) }
  eventually(function() return sql "SELECT count(*), min(state) FROM sched_jobs" == "2|4" end)
  local job = queue:get "k"
  assert(job.ended >= job.due)
  job.due, job.ended = nil, nil
  same(job, { id = id, state = "done", handler = "kept", key = "k", serial = "s", priority = 2, attempts = 1,
    json = "21", data = 21, result = { twice = 42 } })
  assert(queue:get(odd).error:find "result was not kept: .* is a function")
  same({ queue:get(gone[1]), queue:get(gone[2]), queue:get "absent", #queue:list "done" }, { [4] = 2 })
  finish(queue, "0 0 0")
]])

it("calls on_dead once for each job, whatever killed it", holds [[
  local queue, reports = sched.queue(WHERE), {}
  local ids = queue:batch(function()
    for _, how in ipairs { "raises", "fails", "hangs", "malformed", "crashes", "lives" } do
      queue:submit("step", how, { key = how, serial = "s" })
    end
  end)
  sql [=[UPDATE sched_jobs SET data = '{' WHERE key = 'malformed';
    UPDATE sched_jobs SET state = 1, attempts = 2, lapses = 1, lease = 0 WHERE key = 'crashes']=]
  queue:handle("step", function(how, job)
    if how == "raises" then error("raised", 0) elseif how == "fails" then job:fail "failed" end
    if how == "hangs" then sched.sleep "1h" end
  end, { timeout = "200ms", retry = { attempts = 2, delay = 0 }, on_dead = function(job, why)
    assert(not reports[job.key])
    reports[job.key] = { job.id, job.data, job.attempt, why:match "timeout" or why:match "JSON" or why:match "%a+" }
    error "which is not retried"
  end })
  finish(queue, "0 0 5")
  same(reports, { raises = { ids[1], "raises", 2, "raised" }, fails = { ids[2], "fails", 1, "failed" },
    hangs = { ids[3], "hangs", 2, "timeout" }, malformed = { ids[4], nil, 1, "JSON" },
    crashes = { ids[5], "crashes", 2, "its" } })
]])

it("places a handler by all that it and on_dead do", holds [[
  local queue, runs, deaths = sched.queue(WHERE), 0, 0
  queue:handle("free", function(n, job)
    queue:batch(function() queue:after("1h", "other", queue:get(job.id).data) end)
    if n == 2 then job:snooze "1h" end
    return sched.worker() ~= nil
  end, { keep = "1h" })
  queue:handle("counts", function(_, job)
    queue:batch(function() runs = runs + 1 end)
    job:fail()
  end, { concurrency = 3, on_dead = function()
    deaths = deaths + 1
    while deaths == 20 and queue:stats { handler = "other" }.pending == 0 do sched.sleep "1ms" end
    if deaths == 20 then sched.shutdown() end
  end })
  local id, task = queue:submit("free", 1), sched.tasks()[1]
  queue:batch(function() for _ = 1, 20 do queue:submit "counts" end end)
  sched.run()
  same({ runs, deaths, placed(task), queue:get(id).result }, { 20, 20, "any", true })
]])

it("completes a batch once, when each of its jobs has succeeded, died or been cancelled", holds [[
  local queue, completions = sched.queue(WHERE), {}
  queue:after("1h", "step", nil, { key = "outside" })
  local ids, id = queue:batch(function()
    for _, how in ipairs { "works", "works", "flaky", "fails" } do queue:submit("step", how) end
    for _, key in ipairs { "twice", "twice", "replaced", "deleted" } do
      queue:after("1h", "step", nil, { key = key })
    end
    queue:submit("step", nil, { key = "outside", if_exists = "keep" })
    queue:every_rate("1h", "other")
  end, { on_complete = "report", data = { order = 7 } })
  queue:handle("report", function(data, job) completions[#completions + 1] = { job.id, data, job.batch } end)
  queue:handle("step", function(how, job)
    assert(not job.batch)
    if how == "fails" then job:fail() end
    assert(how == "works" or job.attempt == 2)
  end, { retry = { delay = 0 } })
  settles(queue, "6 0 1")
  same({ #ids, queue:get(id).state, queue:retry(ids[4]) }, { 10, "pending", true })
  queue:after("1h", "step", nil, { key = "replaced" })
  queue:cancel "twice"
  same(completions, {})
  sql "DELETE FROM sched_jobs WHERE key = 'deleted'"
  finish(queue, "3 0 1")
  same(completions, { { id, { order = 7 }, { succeeded = 3, dead = 1, cancelled = 4 } } })
]])

it("completes an empty batch at once, and an outer one after its inner ones", holds [[
  local queue, order = sched.queue(WHERE), {}
  queue:batch(function() end, { on_complete = "report", data = "empty" })
  queue:batch(function()
    queue:batch(function() queue:submit "step"; queue:submit "step" end, { on_complete = "report", data = "inner" })
    pcall(queue.batch, queue, function() queue:submit "step"; error "undone" end, { on_complete = "report" })
  end, { on_complete = "report", data = "outer" })
  queue:handle("report", function(name, job) order[#order + 1] = name .. job.batch.succeeded end)
  queue:handle("step", function() end, { keep = "1h" })
  finish(queue, "0 0 0")
  same(order, { "empty0", "inner2", "outer1" })
  raises("stores no code", queue.batch, queue, print, { on_complete = print })
  raises("data needs on_complete", queue.batch, queue, print, { data = 1 })
]])

it("follows a virtual clock", holds [[
  local pool, starts = sched.new { clock = "virtual" }, {}
  pool.set_time "2040-01-01T00:00:00Z"
  local queue = pool.queue(WHERE)
  queue:handle("step", function(_, job) starts[#starts + 1] = { pool.now(), job.due } end)
  queue:after("1d", "step")
  pool.advance "2d"
  same({ starts, counts(queue) }, { { { 86400.0, 2209075200.0 } }, "0 0 0" })
  pool.shutdown()
]])

it("gives on_dead the job's key and serial value", holds [[
  local queue, dead = sched.queue(WHERE), nil
  local id = queue:submit("step", nil, { key = "k", serial = "s" })
  queue:handle("step", function(_, job) job:fail() end, { on_dead = function(job) dead = job end })
  finish(queue, "0 0 1")
  same({ dead.id, dead.key, dead.serial }, { id, "k", "s" })
]])
