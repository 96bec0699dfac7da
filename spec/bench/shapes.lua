-- What each call costs, in nanoseconds an operation, with few, many and very many tasks, and on
-- shapes of work that the main benchmark lacks: build/sched spec/bench/shapes.lua [NAME [SIZE]]
-- Each figure comes from a process of its own, under whichever program runs this file.
local common = require "spec.bench.common"
local sched = require "sched"

local SIZES <const> = { 10, 10000, 1000000 }
local LEAST_OPERATIONS <const> = 20000
local HOUR <const> = 3600

local tally = sched.shared "tally"
local shapes, seconds = {}, 0

local function timed(work)
  local start = sched.now()
  work()
  seconds = seconds + sched.now() - start
end

-- `measure(n)` returns how many operations it timed, if not n. `most` bounds a shape's size.
local function shape(name, measure, most)
  shapes[#shapes + 1] = { name = name, measure = measure, most = most or math.huge }
end

-- Times `schedule(i)` for each of n tasks, and then their runs, of which there are `each` a task.
local function runs(name, schedule, each, most)
  shape(name, function(n)
    local before = sched.stats().completed
    timed(function()
      for i = 1, n do schedule(i, n) end
      assert(sched.run())
    end)
    assert(sched.stats().completed - before >= n * (each or 1), "tasks were lost")
  end, most)
end

local function pending(n, schedule)
  local tasks = {}
  for i = 1, n do
    tasks[i] = schedule and schedule(i) or sched.after(HOUR + i * 7919 % 1000, function() return i end)
  end
  return tasks
end

local function cancel(tasks)
  for _, task in ipairs(tasks) do task:cancel() end
end

local function scheduling(name, schedule)
  shape(name, function(n)
    local tasks
    timed(function() tasks = pending(n, schedule) end)
    cancel(tasks)
  end)
end

local function on_each(name, call)
  shape(name, function(n)
    local tasks = pending(n)
    timed(function()
      for _, task in ipairs(tasks) do call(task) end
    end)
    cancel(tasks)
  end)
end

local function beside(name, call)
  shape(name, function(n)
    local tasks = pending(n)
    timed(function()
      for i = 1, 2000 do call(i) end
    end)
    cancel(tasks)
    return 2000
  end)
end

local function integers(n)
  local list = {}
  for i = 1, n do list[i] = i end
  return list
end

scheduling("after", function(i) return sched.after(HOUR, function() return i end) end)
scheduling("after_text", function(i) return sched.after("1h30m", function() return i end) end)
scheduling("after_options", function(i)
  return sched.after(HOUR, function() return i end, { name = "job", timeout = 5, retry = 3 })
end)
scheduling("after_table", function(i)
  local item = { i }
  return sched.after(HOUR, function() return item end)
end)
scheduling("after_libraries", function() return sched.after(HOUR, function() print(os.time()) end) end)
scheduling("after_on_worker", function(i)
  return sched.after(HOUR, function() return i end, { on = "worker" })
end)
scheduling("every_rate", function(i) return sched.every_rate(HOUR, function() return i end) end)
scheduling("every_delay", function(i) return sched.every_delay(HOUR, function() return i end) end)
scheduling("at", function(i) return sched.at(4e9 + i, function() return i end) end)
scheduling("cron", function(i) return sched.cron("0 3 1 1 *", function() return i end) end)

on_each("cancel", function(task) assert(task:cancel()) end)
on_each("state", function(task) assert(task:state() == "pending") end)
on_each("info", function(task) assert(task:info().due) end)
on_each("pause_resume", function(task) assert(task:pause() and task:resume()) end)
on_each("reschedule", function(task) assert(task:reschedule(2 * HOUR)) end)
on_each("wait_in_vain", function(task) assert(not task:wait(0)) end)

beside("stats", function() sched.stats() end)
beside("poll", function() sched.poll() end)
beside("configure", function() sched.configure {} end)
beside("submit_get", function(i) assert(sched.submit(function() return i end):get() == i) end)
beside("store", function(i) tally:set(i, tally:incr "count") end)

shape("tasks", function(n)
  local tasks = pending(n)
  timed(function() assert(#sched.tasks() == n) end)
  cancel(tasks)
end)
shape("trigger", function(n)
  local tasks = pending(n)
  timed(function()
    for _, task in ipairs(tasks) do task:trigger() end
    assert(sched.run())
  end)
end)
shape("shutdown_now", function(n)
  local pool = sched.new { workers = common.WORKERS }
  for i = 1, n do pool.after(HOUR, function() return i end) end
  timed(function() assert(#pool.shutdown_now() == n) end)
end)
shape("advance", function(n)
  local pool, sum = sched.new { clock = "virtual" }, 0
  for i = 1, n do pool.after(i * 7919 % 1000, function() sum = sum + i end) end
  timed(function() pool.advance(1000) end)
  assert(sum == common.series(1, n))
end)

runs("equal_deadlines", function(i) sched.at(1, function() return i > 0 or nil end) end)
runs("descending", function(i, n) sched.after((n - i) * 1e-9, function() assert(i) end) end)
runs("libraries_only", function() sched.submit(function() assert(os.time) end) end)
runs("own_table", function(i)
  local item = { id = i }
  sched.submit(function() assert(item.id) end)
end)
runs("own_string", function(i)
  local key = "user:" .. i
  sched.submit(function() assert(key) end)
end)
local counter = 0
runs("shared_counter", function(i) sched.submit(function() counter = counter + i end) end)
runs("at_home", function(i) sched.submit(function() assert(i) end, { on = "home" }) end)
runs("timeouts", function(i) sched.submit(function() assert(i) end, { timeout = 60 }) end)
runs("sleepers", function(i) sched.submit(function() sched.sleep(i % 2 * 1e-6) end) end)
runs("one_child_each", function(i)
  sched.submit(function() sched.submit(function() assert(i) end) end)
end, 2)
runs("many_producers", function(i, n)
  if i % 100 ~= 1 then return end
  sched.submit(function()
    for child = i, math.min(i + 99, n) do sched.submit(function() assert(child) end) end
  end)
end)
runs("many_prototypes", function(i)
  sched.submit(load(("local i = ... return function() return i + %d end"):format(i))(i))
end, 1, 100000)
local gate
runs("many_waiters", function(i, n)
  if i == 1 then gate = sched.after(HOUR, function() return n end) end
  sched.submit(function() assert(gate:get() == n) end)
  if i == n then sched.after(0.001, function() gate:trigger() end) end
end, 1, 100000)

shape("chain", function(n)
  local function link(left)
    if left > 1 then sched.submit(function() link(left - 1) end) else tally:incr "chains" end
  end
  timed(function()
    sched.submit(function() link(n) end)
    assert(sched.run())
  end)
end, 100000)
shape("live_script", function(n)
  timed(function()
    local last
    for i = 1, n do last = sched.submit(function() assert(i) end) end
    last:wait()
    assert(sched.run())
  end)
end)
shape("results", function(n)
  timed(function()
    local tasks = pending(n, function(i) return sched.submit(function() return i end) end)
    assert(sched.run())
    for i, task in ipairs(tasks) do assert(task:get() == i) end
  end)
end)
shape("all", function(n)
  local jobs = {}
  for i = 1, n do jobs[i] = function() return i end end
  timed(function() assert(sched.all(jobs)[n]:get() == n) end)
end)
shape("any", function(n)
  local jobs = {}
  for i = 1, n do jobs[i] = function() return i end end
  timed(function() assert(sched.any(jobs)) end)
  sched.run()
end)
shape("large_capture", function(n)
  local list = integers(n)
  timed(function() assert(sched.submit(function() return sched.worker() and #list end):get() == n) end)
end)
shape("large_result", function(n)
  timed(function() assert(#sched.submit(function() return integers(n) end):get() == n) end)
end)

-- Channels and sockets

shape("channel_backlog", function(n)
  local channel = sched.channel()
  timed(function()
    for i = 1, n do channel:push(i) end
    for i = 1, n do assert(channel:pop() == i) end
  end)
end)
shape("channel_waiters", function(n)
  local channel = sched.channel(1)
  timed(function()
    for i = 1, n do sched.submit(function() assert(channel:pop() and i) end) end
    sched.submit(function()
      for i = 1, n do channel:push(i) end
    end)
    assert(sched.run())
  end)
end, 100000)
shape("channel_large", function(n)
  local channel, list = sched.channel(), integers(n)
  timed(function() assert(channel:push(list) and #channel:pop() == n) end)
end)
runs("on_done", function(i) sched.submit(function() return i end):on_done(function() counter = i end) end)
shape("socket_waiters", function(n)
  local socket, sockets = require "sched.socket", {}
  for i = 1, n do
    sockets[i] = assert(socket.udp4())
    assert(sockets[i]:setsockname("127.0.0.1", 0))
  end
  timed(function()
    for _, each in ipairs(sockets) do sched.submit(function() assert(each:receive() == "ping") end) end
    sched.poll()
    for _, each in ipairs(sockets) do assert(each:sendto("ping", each:getsockname())) end
    assert(sched.run())
  end)
  for _, each in ipairs(sockets) do each:close() end
end, 10000)

-- Programs

scheduling("command", function(i) return sched.after(HOUR, sched.command { "echo", i }) end)
shape("exec_lines", function(n)
  local lines = 0
  timed(function() sched.exec({ "seq", n }, { output = function() lines = lines + 1 end }) end)
  assert(lines == n)
end)

-- Queues, on SQLite, with that many jobs stored

local function with_queue(name, options, measure)
  shape(name, function(n)
    local path, pool = os.tmpname(), sched.new { workers = common.WORKERS }
    local queue = pool.queue(path)
    local function fill()
      queue:batch(function()
        for i = 1, n do queue:submit("job", i, options(i)) end
      end)
    end
    local operations = measure(queue, fill, n, pool)
    pool.shutdown()
    pool.await_termination()
    for _, suffix in ipairs { "", "-wal", "-shm" } do os.remove(path .. suffix) end
    return operations
  end, 100000)
end

local function keyed(i) return { key = "key" .. i, if_exists = "keep" } end

local function drain(handler_options)
  return function(queue, fill, n, pool)
    local done = pool.channel()
    fill()
    timed(function()
      queue:handle("job", function(i) done:push(i) end, handler_options)
      for _ = 1, n do done:pop() end
    end)
  end
end

with_queue("queue_keep", keyed, function(_, fill) fill(); timed(fill) end)
with_queue("queue_get", keyed, function(queue, fill, n)
  fill()
  timed(function()
    for i = 1, 1000 do assert(queue:get("key" .. i * 7919 % n + 1).state == "pending") end
  end)
  return 1000
end)
with_queue("queue_on_complete", function() end, function(queue, fill)
  timed(function() queue:batch(fill, { on_complete = "finish" }) end)
end)
with_queue("queue_priority", function(i) return { priority = i * 7919 % 1000 } end, drain())
with_queue("queue_serial", function(i) return { serial = "customer" .. i % 1000 } end, drain { concurrency = 8 })
with_queue("queue_results", function() end, drain { keep = "1d" })
with_queue("queue_rate", function() end, drain { rate = "1000000/s" })

-- The figure is the 99th percentile of lateness, with one of the two workers busy throughout.
shape("late_half_busy", function(n)
  local tasks = pending(n)
  local busy = sched.submit(function() while true do end end, { on = "worker" }) -- luacheck: ignore 563
  local tick = sched.every_rate(0.05, 0.001, function() end, { times = 1000, on = "worker" })
  tick:wait()
  seconds = sched.stats().lateness.p99 * LEAST_OPERATIONS
  busy:cancel(true)
  cancel(tasks)
  return LEAST_OPERATIONS
end)

local function print_figure(chosen, size)
  sched.configure { workers = common.WORKERS }
  local operations = 0
  repeat
    operations = operations + (chosen.measure(size) or size)
  until operations >= LEAST_OPERATIONS or seconds > 0.5
  print(("%.0f"):format(seconds / operations * 1e9))
  sched.shutdown_now()
end

local function print_row(chosen)
  local cells = {}
  for i, size in ipairs(SIZES) do
    local command = ("timeout 120 %s %s %s %d 2>/dev/null")
      :format(arg[-1], arg[0], chosen.name, math.min(size, chosen.most))
    local pipe <close> = assert(io.popen(command))
    cells[i] = pipe:read "l" or "failed"
  end
  local note = chosen.most < SIZES[#SIZES] and ("  (at %d)"):format(chosen.most) or ""
  print(("%-18s %10s %10s %10s%s"):format(chosen.name, cells[1], cells[2], cells[3], note))
end

if not arg[2] then print(("%-18s %10d %10d %10d"):format("ns, with tasks:", table.unpack(SIZES))) end
for _, each in ipairs(shapes) do
  if arg[2] and each.name == arg[1] then print_figure(each, tonumber(arg[2])) end
  if not arg[2] and each.name:find(arg[1] or "") then print_row(each) end
end
