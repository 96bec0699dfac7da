local support = require "spec.network.support"

local holds, holds_in_both = support.holds, support.holds_in_both

describe("a wait for a descriptor", function()
  it("ends when it is ready, and is false at the timeout", holds_in_both [[
    local near, far = pair()
    assert(sched.writable(near) and sched.writable(near, 0))
    assert(sched.readable(near, 0) == false and sched.readable(near:getfd(), "2ms") == false)
    sched.after("2ms", function() far:send "one\ntwo\n" end)
    assert(sched.readable(near) and sched.readable(near), "it is ready until it is read")
    assert(near:receive() == "one" and not sched.readable(near:getfd(), 0))
    assert(sched.readable(near), "LuaSocket holds the second line")
    assert(near:receive() == "two")
    far:close()
    assert(sched.readable(near) and select(2, near:receive()) == "closed")
  ]])

  it("takes objects with pollfd or fileno, and refuses others", holds [[
    local near = pair()
    local fd = near:getfd()
    assert(sched.writable { pollfd = fd } and sched.writable { fileno = function() return fd end })
    for _, bad in ipairs { {}, 1.5, "stdin", io.stdin, true, { getfd = function() return {} end } } do
      raises("sched.readable: it takes a descriptor's number", sched.readable, bad)
    end
    raises("sched.writable: the timeout", sched.writable, fd, "soon")
    assert(sched.writable(fd))
    near:close()
    for _, closed in ipairs { near, fd, -1, 1 << 30, 1 << 40, { fileno = function() end } } do
      raises("sched.readable: the descriptor is closed", sched.readable, closed)
    end
  ]])

  it("finds a regular file ready", holds [[ assert(sched.readable(0) and sched.writable(1)) ]])

  it("wakes each waiter on one socket for its own event", holds_in_both [[
    local near, far = pair()
    near:settimeout(0)
    while near:send(("x"):rep(65536)) do end
    local function reads() return sched.readable(near) end
    local first, second = sched.submit(reads), sched.submit(reads)
    local writer = sched.submit(function() return sched.writable(near) end)
    sched.sleep "2ms"
    far:send "!"
    assert(first:get() and second:get())
    far:settimeout(0)
    repeat far:receive(1 << 20) until writer:wait "1ms"
    assert(writer:get())
  ]])

  it("raises if the descriptor is closed meanwhile", holds_in_both [[
    local near, far = pair()
    local task = sched.submit(function() return pcall(sched.readable, near) end)
    sched.every_rate("30ms", function(closer)
      if near:getfd() >= 0 then near:close() else closer:pause() end
    end)
    assert(select(2, task:get()):find "the descriptor is closed" and far)
    sched.shutdown()
  ]])

  it("does not take another file with its number for its own #linux", holds [[
    local near, far = pair()
    local fd = near:getfd()
    local old = sched.submit(function() return pcall(sched.readable, fd) end, { on = "home" })
    sched.poll()
    near:close()
    local new = luasocket.udp4()
    assert(new:getfd() == fd and new:setsockname("127.0.0.1", 0))
    new:sendto("hello", new:getsockname())
    assert(sched.readable(new) and select(2, old:get()):find "the descriptor is closed" and far)
  ]])

  it("works for hundreds of sockets, and above 1,024", support.holds_within(2048, [[
    local files, tasks, ends = {}, {}, {}
    for i = 1, 900 do files[i] = assert(io.open "/dev/null") end
    for i = 1, 300 do
      local near, far = pair(require "sched.socket")
      tasks[i], ends[i] = sched.submit(function() return sched.readable(near) and near:receive() end), far
    end
    assert(ends[300]:getfd() > 1024)
    sched.poll()
    for i, far in ipairs(ends) do far:send(i .. "\n") end
    for i, task in ipairs(tasks) do assert(task:get() == tostring(i)) end
  ]]))

  it("ends on a worker while many ready jobs wait for a busy script", holds [[
    local store, near, far = sched.shared "progress", pair()
    local fd = near:getfd()
    for _ = 1, 20 do sched.submit(function() sched.readable(fd) end, { on = "home" }) end
    sched.poll()
    far:send "x"
    sched.submit(function()
      for _ = 1, 5 do sched.readable(fd); store:incr "waits" end
    end, { on = "worker" })
    local give_up = os.time() + 60
    while store:get "waits" ~= 5 do assert(os.time() < give_up) end
    assert(sched.run())
  ]])

  it("works when no descriptor is left", support.holds_within(64, [[
    local near, far = pair()
    local files = {}
    repeat files[#files + 1] = io.open "/dev/null" or false until not files[#files]
    sched.after("5ms", function() far:send "x" end, { on = "home" })
    assert(sched.readable(near))
    for i = 1, #files - 1 do files[i]:close() end
  ]]))

  it("ends at a job's timeout and at a cancel, and can be begun again", holds_in_both [[
    local near, far = pair()
    local fd = near:getfd()
    local cancelled = sched.submit(function() sched.readable(fd) end, { on = "worker" })
    sched.configure { after_run = function(_, why) if why and cancelled:cancel(true) then far:send "x" end end }
    local retried = sched.submit(function() return sched.readable(fd) end,
      { timeout = "20ms", retry = { attempts = 1000, delay = 0 } })
    assert(retried:get() and retried:info().failures > 0 and cancelled:wait())
  ]])

  it("follows the virtual clock, and sees what a job has sent before time passes", holds [[
    local pool, near, far = sched.new { clock = "virtual" }, pair()
    assert(not pool.readable(near, "1s") and pool.now() == 1)
    local task = pool.submit(function() return pool.readable(near, "1h") and pool.now() end)
    pool.after(2, function() far:send "x" end)
    assert(task:get() - 3 < 0.01)
  ]])

  it("lets a job leave, and counts the methods that it calls", holds [[
    local calls = 0
    local counted = { fileno = function() calls = calls + 1; return 1 end }
    local free = sched.submit(function() return sched.writable((pair())) end)
    for _ = 1, 3 do sched.submit(function() sched.writable(counted) end) end
    assert(sched.run() and calls == 3 and placed(free) == "any")
  ]])
end)
