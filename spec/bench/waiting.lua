-- echo and channel, for sched and its peers: waiting.lua sched|home|luv|cqueues echo|channel
--
-- echo: both ends of each loopback connection are in one Lua state, and pass a line back and forth.
-- channel: one thread sends short strings to another, each of which is sent at once.
local common = require "spec.bench.common"

local CONNECTIONS <const>, ROUND_TRIPS <const> = 1000, 100
local MESSAGES <const>, CAPACITY <const> = 500000, 1024
local LINE <const> = "thirty-two bytes, with line end\n"

local function rate(done, expected, seconds)
  assert(done == expected, "messages were lost")
  return { thousand_per_s = done / seconds / 1000 }
end

local function echo_rate(done, seconds) return rate(done, CONNECTIONS * ROUND_TRIPS, seconds) end

local contestants = { sched = {}, home = {}, luv = {}, cqueues = {} }

-- Each job opens its own connection, so that it may run on any worker. That is timed too.
local function echo_on(on)
  local socket, tasks, done = require "socket", {}, 0
  sched.configure { on = on, workers = common.WORKERS }
  for i = 1, CONNECTIONS do
    tasks[i] = sched.submit(function()
      local server, echoes = assert(socket.bind("127.0.0.1", 0)), 0
      local near = assert(socket.connect("127.0.0.1", (select(2, server:getsockname()))))
      local far = assert(server:accept())
      server:close()
      near:settimeout(0)
      far:settimeout(0)
      sched.submit(function()
        for _ = 1, ROUND_TRIPS do
          sched.readable(far)
          far:send(assert(far:receive(#LINE)))
        end
      end)
      for _ = 1, ROUND_TRIPS do
        near:send(LINE)
        sched.readable(near)
        if near:receive(#LINE) == LINE then echoes = echoes + 1 end
      end
      return echoes
    end)
  end
  local start = sched.now()
  assert(sched.run())
  for _, task in ipairs(tasks) do done = done + task:get() end
  return echo_rate(done, sched.now() - start)
end

function contestants.sched.echo() return echo_on(nil) end

function contestants.home.echo() return echo_on "home" end

function contestants.luv.echo()
  local uv, done, clients, accepted = require "luv", 0, {}, 0
  local server = uv.new_tcp()
  server:bind("127.0.0.1", 0)
  server:listen(CONNECTIONS, function()
    local far = uv.new_tcp()
    server:accept(far)
    accepted = accepted + 1
    far:read_start(function(_, data) far:try_write(data) end)
  end)
  for i = 1, CONNECTIONS do
    clients[i] = uv.new_tcp()
    clients[i]:connect("127.0.0.1", server:getsockname().port, function(why) assert(not why, why) end)
    repeat uv.run "once" until accepted == i
  end
  local start = uv.hrtime()
  for _, near in ipairs(clients) do
    local left = ROUND_TRIPS
    near:read_start(function(_, data)
      if data == LINE then done, left = done + 1, left - 1 end
      if left > 0 then near:try_write(LINE) end
    end)
    near:try_write(LINE)
  end
  repeat uv.run "once" until done == CONNECTIONS * ROUND_TRIPS
  return echo_rate(done, (uv.hrtime() - start) / 1e9)
end

function contestants.cqueues.echo()
  local cqueues, socket, done = require "cqueues", require "cqueues.socket", 0
  local loop, server = cqueues.new(), assert(socket.listen("127.0.0.1", 0):listen())
  local port = select(3, server:localname())
  for _ = 1, CONNECTIONS do
    local near = assert(socket.connect("127.0.0.1", port):connect())
    local far = assert(server:accept())
    near:setmode("b", "bn")
    far:setmode("b", "bn")
    loop:wrap(function()
      for _ = 1, ROUND_TRIPS do far:write(assert(far:read(#LINE))) end
    end)
    loop:wrap(function()
      for _ = 1, ROUND_TRIPS do
        near:write(LINE)
        if near:read(#LINE) == LINE then done = done + 1 end
      end
    end)
  end
  local start = cqueues.monotime()
  assert(loop:loop())
  return echo_rate(done, cqueues.monotime() - start)
end

function contestants.sched.channel()
  local channel, start = sched.channel(CAPACITY), sched.now()
  local producer = sched.submit(function()
    for i = 1, MESSAGES do channel:push("message " .. i) end
    channel:close()
    return sched.worker()
  end, { group = "producer" })
  local consumer = sched.submit(function()
    local count = 0
    for _ in channel:each() do count = count + 1 end
    return count, sched.worker()
  end, { group = "consumer" })
  assert(sched.run())
  local count, worker = consumer:get()
  assert(worker ~= producer:get(), "the two shared a worker")
  return rate(count, MESSAGES, sched.now() - start)
end

function contestants.cqueues.channel()
  local cqueues, count = require "cqueues", 0
  local start = cqueues.monotime()
  local producer, lines = require "cqueues.thread".start(function(socket, messages)
    for i = 1, tonumber(messages) do socket:write("message " .. i, "\n") end
    socket:close()
  end, MESSAGES)
  assert(cqueues.new():wrap(function()
    for _ in lines:lines() do count = count + 1 end
  end):loop())
  producer:join()
  return rate(count, MESSAGES, cqueues.monotime() - start)
end

common.main(assert(contestants[table.remove(arg, 1)], "name sched, home, luv or cqueues"))
os.exit(true) -- luv's handles are still open
