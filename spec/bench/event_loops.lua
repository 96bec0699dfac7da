-- The few calls that the everyday workloads need, on each contestant at its fastest.
local common = require "spec.bench.common"

local function on_sched(on)
  local sched = require "sched"
  sched.configure { workers = common.WORKERS, on = on }
  local loop = { now = sched.now, after = sched.after, spawn = sched.submit, sleep = sched.sleep, poll = sched.poll }
  local after, submit = sched.after, sched.submit

  function loop.run() assert(sched.run()) end
  function loop.call(fn) return submit(fn):get() end
  function loop.put_off(task, delay, fn)
    if task then task:cancel() end
    return after(delay, fn)
  end
  function loop.repeat_until(period, is_done)
    sched.every_rate(period, function(task)
      if is_done() then task:cancel() end
    end)
  end
  function loop.call_all(fns)
    local results = sched.all(fns)
    for i, task in ipairs(results) do results[i] = task:get() end
    return results
  end
  return loop
end

-- Timers are used again, since closing one and opening another is much slower.
local function on_luv()
  local uv = require "luv"
  local loop, idle = { run = uv.run }, {}

  local function after(delay, fn)
    local timer = table.remove(idle) or uv.new_timer()
    timer:start(math.ceil(delay * 1000), 0, function()
      idle[#idle + 1] = timer
      fn()
    end)
  end
  loop.after = after

  function loop.now() return uv.hrtime() / 1e9 end
  function loop.poll() uv.run "nowait" end
  function loop.spawn(fn) after(0, coroutine.wrap(fn)) end
  function loop.sleep(delay)
    local sleeper = coroutine.running()
    after(delay, function() assert(coroutine.resume(sleeper)) end)
    coroutine.yield()
  end
  function loop.call(fn)
    local result
    after(0, function() result = fn() end)
    uv.run()
    return result
  end
  function loop.put_off(timer, delay, fn)
    timer = timer or uv.new_timer()
    timer:start(delay * 1000, 0, fn)
    return timer
  end
  function loop.repeat_until(period, is_done)
    local timer, milliseconds = table.remove(idle) or uv.new_timer(), math.ceil(period * 1000)
    timer:start(milliseconds, milliseconds, function()
      if not is_done() then return end
      timer:stop()
      idle[#idle + 1] = timer
    end)
  end
  function loop.call_all(fns)
    local results = {}
    for i, fn in ipairs(fns) do after(0, function() results[i] = fn() end) end
    uv.run()
    return results
  end
  return loop
end

return {
  default = function() return on_sched() end,
  home = function() return on_sched "home" end,
  luv = on_luv,
}
