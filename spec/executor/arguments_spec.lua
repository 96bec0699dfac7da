local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

local function refuses(message, fn, ...)
  assert.matches(message, error_of(fn, ...), 1, true)
end

describe("a bad argument", function()
  local pool
  before_each(function() pool = support.virtual() end)
  after_each(function()
    local left = pool.tasks()
    support.clean_up()
    assert.same({}, left)
  end)

  it("is reported at the caller's line", function()
    local line = debug.getinfo(1, "l").currentline + 1
    local why = error_of(function() pool.after("soon", nothing) end)
    assert.matches("arguments_spec.lua:" .. line .. ": sched.after: ", why, 1, true)
  end)

  it("is a missing job, in every call that schedules", function()
    refuses("sched.submit: the job must be a function, not nothing", pool.submit)
    for _, name in ipairs { "after", "every_rate", "every_delay" } do
      refuses("sched." .. name .. ": the job must be a function, not nil", pool[name], 1, nil)
    end
    refuses("the job must be a function, not nothing", pool.every_rate, 1, 1)
    refuses("the job must be a function, not a table", pool.after, 1, {})
    refuses('the job must be a function, not "print"', pool.submit, "print")
  end)

  it("is the function before the duration", function()
    refuses("the delay comes first, then the function", pool.after, nothing, 1)
    refuses("the period comes first, then the function", pool.every_rate, nothing, 1)
    refuses("the delay comes first, then the function", pool.every_delay, nothing, "1s")
  end)

  it("is the scheduler itself, after a colon", function()
    for _, name in ipairs { "submit", "after", "every_rate", "every_delay" } do
      refuses("call it with a dot, not a colon", pool[name], pool, 1, nothing)
    end
  end)

  it("is one meant for the job", function()
    refuses("too many arguments", pool.submit, nothing, {}, 1)
    refuses("the options must be a table, not 7", pool.submit, nothing, 7)
  end)

  it("is a period of zero or less", function()
    for _, period in ipairs { 0, -1, "0s", "-5ms", -math.huge, math.mininteger } do
      refuses("the period must be more than zero", pool.every_rate, period, nothing)
      refuses("the delay must be more than zero", pool.every_delay, 1, period, nothing)
    end
  end)

  it("is NaN", function()
    refuses("the delay must be a duration, not NaN", pool.after, 0 / 0, nothing)
    refuses("the initial delay must be a duration, not NaN", pool.every_rate, 0 / 0, 1, nothing)
    refuses("the period must be a duration, not NaN", pool.every_rate, 0 / 0, nothing)
    refuses("the time must be a duration, not NaN", pool.sleep, 0 / 0)
    refuses("the timeout must be a duration, not NaN", pool.await_termination, 0 / 0)
  end)

  it("is text that is no duration, or could be two", function()
    for text, reason in pairs {
      [""] = "expected a number", soon = "expected a number", ["5 parsecs"] = "the units are",
      ["1,5s"] = "a comma in a number is ambiguous", ["1:30"] = "a colon is ambiguous",
      ["1h30"] = "the last number needs a unit", ["1 month"] = "months and years have no fixed",
      ["1s 1h"] = "give each unit once",
    } do
      local message = ('the delay "%s" is not a duration: %s'):format(text, reason)
      refuses(message, pool.after, text, nothing)
    end
    refuses("the delay must be a duration", pool.after, nil, nothing)
    refuses("the delay must be a duration", pool.after, true, nothing)
  end)

  it("is a bad timeout, even when the result is there", function()
    local task = pool.submit(nothing)
    task:wait()
    refuses('task:get: the timeout "soon" is not a duration', task.get, task, "soon")
    refuses('task:wait: the timeout "soon" is not a duration', task.wait, task, "soon")
    refuses('sched.all: the timeout "soon" is not a duration', pool.all, { task }, "soon")
    refuses('sched.any: the timeout "soon" is not a duration', pool.any, { nothing }, "soon")
    refuses('task:reschedule: the delay "soon" is not a duration', task.reschedule, task, "soon")
  end)

  it("is a method called with a dot", function()
    local task <close> = pool.submit(nothing)
    assert.matches("task", error_of(task.cancel))
  end)

  describe("among the options", function()
    for message, options in pairs {
      ['unknown option "timeot" (the options are name, '] = { timeot = 1 },
      ["unknown option 1"] = { "name" },
      ["name must be a string, not a table"] = { name = {} },
      ["times must be a whole number of at least 1, not 0"] = { times = 0 },
      ["times must be a whole number of at least 1, not 1.5"] = { times = 1.5 },
      ['on_error must be "continue" or "stop", not "halt"'] = { on_error = "halt" },
      ['missed must be "all", "once" or "skip", not true'] = { missed = true },
      ["timeout must be more than zero, not 0"] = { timeout = 0 },
      ["jitter must be zero or more, not -1"] = { jitter = -1 },
      ["attempts must be a whole number from 1"] = { retry = 0 },
      ['unknown retry option "tries"'] = { retry = { tries = 2 } },
      ["factor must be a number of at least 1, not 0.5"] = { retry = { factor = 0.5 } },
      ['"home" or "worker", not "moon"'] = { on = "moon" },
      ["it cannot be in a group"] = { on = "worker", group = "g" },
    } do
      it("gives: " .. message, function()
        refuses(message, pool.every_rate, 1, nothing, options)
      end)
    end

    it("is times, on a one-shot", function()
      refuses("times is for every_rate, every_delay and cron", pool.after, 1, nothing, { times = 2 })
    end)
  end)

  describe("among the settings", function()
    for message, config in pairs {
      ['unknown setting "threads" (the settings are workers, '] = { threads = 2 },
      ["workers must be a whole number from 0 to 1024, not -1"] = { workers = -1 },
      ["workers must be a whole number from 0 to 1024, not 1025"] = { workers = 1025 },
      ["keep_alive must be more than zero, not -1"] = { keep_alive = -1 },
      ["keep_alive must be more than zero, not 0"] = { keep_alive = 0 },
      ["max_pending must be a whole number from 1"] = { max_pending = 0 },
      ["memory_limit must be a whole number of at least 1"] = { memory_limit = -1 },
      ['or "discard_oldest", not "ignore"'] = { on_reject = "ignore" },
      ['or "discard_oldest", not false'] = { on_reject = false },
      ["thread_name must be a string, not false"] = { thread_name = false },
      ["before_run must be a function, not 1"] = { before_run = 1 },
      ['precise must be true or false, not "yes"'] = { precise = "yes" },
      ['clock must be "real" or "virtual", not "fake"'] = { clock = "fake" },
    } do
      it("gives, at creation and later: " .. message, function()
        refuses(message, sched.new, config)
        refuses(message, pool.configure, config)
      end)
    end

    it("leaves the good ones beside it unapplied", function()
      local before = pool.configure()
      error_of(pool.configure, { workers = 9, after_run = nothing, on_reject = "ignore" })
      assert.same(before, pool.configure())
    end)
  end)
end)
