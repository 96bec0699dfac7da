local drill = require "spec.command.drill"
local script = require "spec.support.script"
local support = require "spec.network.support"

local prints = drill.prints

describe("tasks that all wait for a channel", function()
  it("raise in the script on a virtual clock", script.holds [[
    local pool = sched.new { clock = "virtual" }
    local channel = pool.channel()
    raises("waits for a channel that no task is left to use", channel.pop, channel)
    local consumer = pool.submit(function() for _ in channel:each() do end end)
    pool.after(5, function() channel:push(1) end)
    raises("close it after the last push", pool.run)
    channel:close()
    assert(pool.now() == 5 and pool.run() and consumer:state() == "done")
  ]])

  it("are named in a warning, and still heed a signal", script.launches([[
    local channel = sched.channel()
    sched.submit(function() channel:pop() end, { name = "consumer" })
  ]], [[
    local sh = sched.submit(function() return launch "echo $$ >pid; exec 2>log" end)
    eventually(function() return (read "log" or ""):find 'task "consumer".* waits for a channel' end)
    os.execute("kill " .. pid_in "pid")
    assert(sh:get().ok)
  ]]))
end)

describe("a shutdown", function()
  it("lets a pipeline drain, and then ends its waits", script.holds_in_both [[
    local pool, sum = sched.new { grace = "1h" }, sched.shared "sum"
    local channel = pool.channel(1)
    local consumer = pool.submit(function() for n in channel:each() do sum:incr("n", n) end end)
    local parent = pool.submit(function() consumer:wait() end)
    pool.submit(function() for n = 1, 3 do pool.sleep "30ms"; channel:push(n) end end)
    pool.shutdown()
    assert(pool.await_termination "1h" and sum:get "n" == 6)
    assert(consumer:state() == "cancelled" and parent:wait(0))
  ]])

  it("ends the script's wait for a channel", script.holds [[
    local channel = sched.channel()
    sched.submit(function() sched.shutdown() end)
    raises("no task is left to use", channel.pop, channel)
  ]])

  it("lets a server answer the jobs that are left, and then ends its accept", support.holds_in_both [[
    local socket = require "sched.socket"
    sched.configure { grace = "1h" }
    local listener = socket.bind("127.0.0.1", 0)
    local port = select(2, listener:getsockname())
    local server = sched.submit(function()
      while true do
        local client <close> = listener:accept()
        client:send "answer\n"
      end
    end)
    local request = sched.after("5ms", function() return socket.connect("127.0.0.1", port):receive() end)
    sched.shutdown()
    assert(sched.await_termination() and request:get() == "answer" and server:state() == "cancelled")
  ]])

  it("leaves a consumer to wait for a late producer", script.holds [[
    local pool = sched.new { clock = "virtual" }
    local channel = pool.channel()
    local consumer = pool.submit(function() return channel:pop() end)
    pool.after("1h", function() channel:push "late" end)
    pool.shutdown()
    assert(consumer:get() == "late")
  ]])

  it("ends a wait for a descriptor after the grace period, even one that cannot yield", support.holds [[
    sched.configure { grace = "10ms" }
    local near, far = pair()
    local fd = near:getfd()
    local tasks = {
      sched.submit(function() sched.readable(fd) end),
      sched.submit(coroutine.wrap(function() sched.readable(fd) end)),
      sched.submit(function() coroutine.wrap(sched.readable)(fd, "1h") end, { on = "worker" }),
    }
    sched.shutdown()
    sched.run()
    for _, task in ipairs(tasks) do assert(task:state() == "cancelled" and far) end
  ]])
end)

describe("a signal", function()
  it("stops a server accepting, and lets a connection finish", function()
    local result = script.run(support.PRELUDE .. [[
      local socket = require "sched.socket"
      local near, far = pair(socket)
      sched.submit(function() print(near:receive()) end)
      sched.submit(function()
        local listener <close> = socket.bind("127.0.0.1", 0)
        signal()
        listener:accept()
      end):on_done(function() far:send "answer\n" end)
    ]], { options = "--grace 1h" })
    assert.same({ 0, "answer\n" }, { result.status, result.stdout }, result.stderr)
  end)
end)

describe("a state that closes", function()
  it("ends the waits for descriptors and names", support.holds([[
    local near, far = pair()
    local fd, started = near:getfd(), sched.channel()
    for _, on in ipairs { "home", "worker" } do
      sched.submit(function() started:push(true); sched.readable(fd) end, { on = on }):on_done(print)
      sched.submit(function() started:push(true); require "sched.socket".bind("localhost", 0) end, { on = on })
    end
    for _ = 1, 4 do assert(started:pop() and far) end
  ]], { lua = true }))
end)

describe("a reload", function()
  it("lets the old consumer drain its channel, and then starts the new one", function()
    local version = [[local channel <close> = sched.channel()
      sched.submit(function() for word in channel:each() do print("%s", word) end end, { name = "consumer" })
    ]]
    prints("old\tone\nnew\ttwo\n", {
      version:format "old" .. [[channel:push "one" soon(reload) sched.sleep "1h"]],
      version:format "new" .. [[channel:push "two"]],
    })
  end)

  it("ends a wait after the grace period, while other old code goes on", function()
    prints("new\n", {
      [[sched.configure { grace = "10ms" }
        soon(function() await "replaced" end)
        sched.submit(function() reload() sched.channel():pop() end, { name = "consumer" })]],
      [[sched.submit(function() print "new" S:incr "replaced" end, { name = "consumer" })]],
    })
  end)

  it("hands a server's port to the new code", function()
    local version = [[local socket = require "sched.socket"
      sched.submit(function()
        local server <close> = assert(socket.bind("127.0.0.1", S:get "port" or 0))
        S:set("port", (select(2, server:getsockname())))
        %s
      end, { name = "server" })]]
    prints("new\n", { version:format "reload() server:accept()", version:format [[print "new"]] })
  end)

  it("ends the old script's wait, and passes on a channel that a store holds", function()
    prints("plain\tlast\ttimeout\n", {
      [[local channel = sched.channel()
        S:set("channel", channel)
        channel:push { "plain" }
        channel:push { sched.after("1h", print) }
        channel:push "last"
        soon(reload)
        sched.channel():pop()]],
      [[soon(function()
          local channel = S:get "channel"
          print(channel:pop()[1], channel:pop(), (select(2, channel:pop(0))))
        end)]],
    })
  end)
end)
