-- What a generated job can do. In a template, $name is filled in by the generator, afresh each time.
-- Whoever schedules a $job first adds its runs to "owed", and each run takes one off as it ends.
local statements = {}

-- An interrupt may come between any two calls, so the ledger counts before and after each change.
local function change(name, code)
  return ('ledger:incr "%s begun" %s ledger:incr "%s done"'):format(name, code, name)
end

-- These schedule nothing, so they can be interrupted with nothing left owed.
statements.simple = {
  change("first", "first = first + 1"),
  change("second", "second = second + 1"),
  change("list", "list[#list + 1] = {}"),
  change("object", "object:bump()"),
  change("global", "GLOBAL = GLOBAL + 1"),
  change("stored", 'ledger:update("stored", function(old) return { n = (old and old.n or 0) + 1 } end)'),
  "assert(#settings == 2 and constant.answer == 42)",
  "assert(#list >= 0)",
  "assert(connection().worker == sched.worker())",
  "assert(sched.per_worker(function() return { 1 } end, function() end)()[1] == 1)",
  'sched.shared("scratch " .. ledger:incr "scratches"):set("key", nil)',
  "sched.sleep($delay)",
  "sched.sleep($delay)",
  "collectgarbage()",
}

-- These hold even if a full scheduler makes the caller run the job.
statements.nested = {
  "owe(1) sched.after($delay, $job, $options)",
  "owe(1) sched.submit($job, $options):get()",
  "owe(1) ledger:set('handle', sched.submit($job, $options))",
  "owe(2) for _, task in ipairs(sched.all { $job, $job }) do task:get() end",
  "owe(1) sched.any { sched.submit($job) }",
  "owe(1) assert(sched.submit(function() ($job)() return list end):get() == list, 'a capture came back as a copy')",
  [[owe(1)
    local count = 0
    local child = sched.submit(function() sched.sleep($delay) count = count + 1; ($job)() end)
    $body
    child:get()
    assert(count == 1, "a change to a local was lost")]],
  "assert(pcall(function() $body end))",
  "coroutine.wrap(function() $body end)()",
  "local _ <close> = setmetatable({}, { __close = function() $simple end }) $body",
  'assert(sched.exec({ "cat" }, { stdin = "text" }).stdout == "text")',
}

-- These need the scheduler to take their task.
statements.scheduled = {
  "owe(2) sched.every_rate(0.003, $job, { times = 2, missed = $missed, jitter = $delay })",
  "owe(2) sched.every_delay(0, 0.002, $job, { times = 2 })",
  "owe(1) sched.at(sched.time() + $delay, $job, $options)",
  "owe(1) sched.cron('0 0 1 1 *', $job, { times = 1 }):reschedule($delay)",
  "owe(1) local task = sched.after(1, $job) task:pause() task:trigger() task:resume()",
  [[owe(1) sched.submit(function(task)
      $simple
      if task:info().attempt < 3 then error "planned" end
      ($job)()
    end, { retry = { attempts = 3, delay = $delay } }):get()]],
  [[local task = sched.submit(function() $simple $forever end, { timeout = 0.01 })
    local _, why = pcall(task.get, task)
    assert(why.kind == "timeout", why)]],
  [[local task <close> = sched.submit(function()
      local _ <close> = setmetatable({}, { __close = function() $simple end })
      $simple
      sched.sleep "1h"
    end)
    sched.sleep($delay)
    assert(task:cancel(true), "it was cancelled already")
    task:wait()]],
  [[assert(sched.any { function() $simple sched.sleep "1h" end, function() $simple return "won" end } == "won")]],
  [[assert(sched.all({ function() $simple sched.sleep "1h" end }, $delay)[1]:state() == "cancelled")]],
}

statements.queue = {
  'owe(1) queue:submit("work")',
  'owe(2) queue:batch(function() queue:submit("work") queue:after($delay, "work") end)',
}

statements.memory_limit = {
  [[local task = sched.submit(function()
      coroutine.wrap(function() sched.sleep($delay) end)()
      return sched.worker() and #("x"):rep(64 << 20)
    end)
    local ok, size = pcall(task.get, task)
    assert(not (ok and size), "memory_limit did not hold")]],
}

return statements
