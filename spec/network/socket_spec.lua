local support = require "spec.network.support"

local function holds(source, how) return support.holds([[local socket = require "sched.socket" ]] .. source, how) end

describe("sched.socket", function()
  it("loads before sched does, and says what it needs", function()
    local command = require "spec.support.command"
    assert.equal("tcp{master}", command.run([[io.write(tostring(require "sched.socket".tcp()))]],
      { lua = true }).stdout:match "^[^:]*")
    assert.matches("sched.socket needs LuaSocket",
      command.run([[package.path = "" require "sched.socket"]]).stderr)
  end)

  it("lets a server and its clients share one state", holds [[
    sched.configure { on = "home" }
    local server, replies = assert(socket.bind("localhost", 0)), {}
    local port = select(2, server:getsockname())
    sched.submit(function()
      for _ = 1, 20 do
        local client = assert(server:accept())
        sched.submit(function()
          local _ <close> = client
          client:send(client:receive():upper())
        end)
      end
    end)
    for i = 1, 20 do
      sched.submit(function()
        local connection <close> = assert(socket.connect("localhost", port))
        connection:send "hel"
        sched.sleep(0)
        connection:send("lo " .. i .. "\r\n")
        replies[i] = assert(connection:receive "*a")
      end)
    end
    assert(sched.run())
    for i = 1, 20 do assert(replies[i] == "HELLO " .. i) end
  ]])

  it("times out and reports partial data as LuaSocket does", holds [[
    local near, far = pair(socket)
    near:settimeout(0.005)
    far:send "abc"
    sched.readable(near)
    local data, why, partial = near:receive(5)
    assert(not data and why == "timeout" and partial == "abc")
    near:settimeout()
    sched.after("2ms", function() far:send "defg" end)
    assert(near:receive(5, partial) == "abcde")
    sched.after("2ms", function() far:close() end)
    assert(table.concat({ select(2, near:receive()) }, " ") == "closed fg")
    local server = socket.bind("127.0.0.1", 0)
    server:settimeout(0)
    assert(select(2, server:accept()) == "timeout")
    raises("the timeout must be a number", server.settimeout, server, "soon")
  ]])

  it("keeps apart the messages of jobs that share a connection", holds [[
    local near, far = pair(socket)
    local size, got = 3 << 20, {}
    for _, letter in ipairs { "a", "b", "c" } do
      sched.submit(function() assert(near:send(letter:rep(size)) == size) end)
      sched.submit(function()
        local data = far:receive(size)
        got[data:sub(1, 1)] = data == data:sub(1, 1):rep(size)
      end)
    end
    assert(sched.run() and got.a and got.b and got.c)
  ]])

  it("ends a receive when its socket is closed, and is usable after a cancel", holds [[
    local near, far = pair(socket)
    local function receive() return near:receive() end
    local cancelled, next_in_turn = sched.submit(receive), sched.submit(receive)
    sched.sleep "2ms"
    cancelled:cancel(true)
    far:send "line\n"
    assert(next_in_turn:get() == "line")
    local closed = sched.submit(receive)
    sched.sleep "2ms"
    near:close()
    assert(select(2, closed:get()) == "closed")
  ]])

  it("reports a refused connection, and can then make another", holds [[
    local unheard, server = socket.tcp4(), socket.bind("127.0.0.1", 0)
    assert(unheard:bind("127.0.0.1", 0))
    local port = select(2, unheard:getsockname())
    assert(select(2, socket.connect("127.0.0.1", port)) == "connection refused")
    local tcp = socket.tcp4()
    tcp:setoption("tcp-nodelay", true)
    assert(select(2, tcp:connect("localhost", port)) == "connection refused")
    assert(tcp:connect("localhost", (select(2, server:getsockname()))) and tcp:getoption "tcp-nodelay")
    assert(select(2, socket.bind("127.0.0.1", (select(2, server:getsockname())))) == "address already in use")
    assert(type(select(2, socket.connect("not a name", port))) == "string")
    raises("the host must be a name or an address", socket.connect, nil, port)
  ]])

  it("sends and receives datagrams", holds [[
    local server, client = socket.udp4(), socket.udp4()
    assert(server:setsockname("localhost", 0))
    sched.submit(function()
      local datagram, address, port = server:receivefrom()
      server:sendto(datagram:upper(), address, port)
    end)
    assert(client:setpeername("localhost", (select(2, server:getsockname()))) and client:send "ping")
    assert(client:receive() == "PING")
    client:settimeout(0.002)
    assert(select(2, client:receive()) == "timeout")
  ]])

  it("tells a closed socket from an empty datagram", holds [[
    for _, method in ipairs { "receive", "receivefrom" } do
      local udp = socket.udp4()
      assert(udp:setsockname("127.0.0.1", 0) and udp:sendto("", udp:getsockname()))
      assert(udp[method](udp) == "")
      sched.submit(function() udp:close() end)
      for _ = 1, 2 do
        local datagram, why = udp[method](udp)
        assert(datagram == nil and why == "closed", why)
      end
    end
  ]])

  for placement, set_up in pairs { ["by default"] = "", ["at home"] = [[sched.configure { on = "home" }]] } do
    it(("serves socket.http, whose requests overlap %s"):format(placement), holds(set_up .. [[
      sched.configure { workers = 1 }
      local http, ltn12 = require "socket.http", require "ltn12"
      local server, tasks = socket.bind("127.0.0.1", 0), {}
      local url = ("http://localhost:%d/"):format((select(2, server:getsockname())))
      sched.submit(function()
        local clients = {}
        for i = 1, 60 do clients[i] = assert(server:accept()) end
        for _, client in ipairs(clients) do
          local path = client:receive():match "GET /(%d+)"
          repeat until client:receive() == ""
          client:send("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\npage " .. path)
          client:close()
        end
      end)
      for i = 1, 60 do
        tasks[i] = sched.submit(function()
          local body = {}
          local _, status = assert(http.request { url = url .. i, create = socket.tcp, sink = ltn12.sink.table(body) })
          return status, table.concat(body)
        end)
      end
      assert(sched.run())
      for i, task in ipairs(tasks) do assert(table.concat({ task:get() }, " ") == "200 page " .. i) end
    ]]))
  end

  it("lets jobs that require it run on any worker", support.holds [[
    local function talk()
      local near, far = pair(require "sched.socket")
      near:send "hello\n"
      return far:receive()
    end
    local first, second = sched.submit(talk), sched.submit(talk)
    assert(sched.run() and first:get() == "hello" and placed(second) == "any", second:info().reason)
  ]])

  it("waits its turn when descriptors run short", support.holds_within(64, [[
    local socket, echoes = require "sched.socket", 0
    sched.configure { on = "home" }
    for _ = 1, 200 do
      sched.submit(function()
        local udp <close> = assert(socket.udp4())
        assert(udp:setsockname("127.0.0.1", 0))
        sched.sleep "1ms"
        assert(udp:sendto("x", udp:getsockname()) and udp:receive())
        echoes = echoes + 1
      end)
    end
    assert(sched.run() and echoes == 200)

    local server, files = socket.bind("127.0.0.1", 0), {}
    repeat files[#files + 1] = io.open "/dev/null" or false until not files[#files]
    local port, impatient = select(2, server:getsockname()), socket.tcp()
    impatient:settimeout(0.005)
    assert(select(2, impatient:connect("127.0.0.1", port)) == "timeout")
    sched.after("5ms", function() for i = 1, #files - 1 do files[i]:close() end end)
    assert(socket.connect("localhost", port) and server:accept())
  ]]))
end)
