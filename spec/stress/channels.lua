-- Producers and consumers race on small channels and on sockets, while waits time out and are
-- cancelled. Each value must arrive once, and those of one producer in order.
local seconds = assert(tonumber(arg[1]), "usage: sched channels.lua SECONDS")
local socket = require "sched.socket"

local PRODUCERS <const>, CONSUMERS <const>, VALUES <const> = 4, 4, 500
local PLACES <const> = { "home", "worker", "worker" }

local function anywhere() return { on = PLACES[math.random(#PLACES)] } end

local function some_timeout() return ({ 0, 1e-5, 1e-3 })[math.random(6)] end

local function produce(channel, producer)
  for n = 1, VALUES do
    local value = producer * VALUES + n
    value = ({ value, tostring(value), { value, channel } })[math.random(3)]
    repeat until channel:push(value, some_timeout())
  end
end

local function consume(channel)
  local last, sum = {}, 0
  while true do
    local value, why = channel:pop(some_timeout())
    if why == "closed" then return sum end
    if value then
      value = tonumber(type(value) == "table" and value[1] or value)
      local producer = (value - 1) // VALUES
      assert(value > (last[producer] or 0), "values were reordered")
      last[producer], sum = value, sum + value
    end
  end
end

local function echo()
  local server <close> = assert(socket.bind("localhost", 0))
  local address, port = server:getsockname()
  local near <close> = assert(socket.connect(address, port))
  local far <close> = assert(server:accept())
  local answering = sched.submit(function()
    for line in function() return far:receive() end do far:send(line .. "\n") end
  end, { on = "home" })
  for n = 1, 50 do
    near:send(n .. "\n")
    repeat until sched.readable(near, some_timeout())
    assert(near:receive() == tostring(n))
  end
  near:shutdown "send"
  answering:get()
end

-- The cancel races with a push on another thread. Its turn must pass on, or the rest would hang.
local function cancel_a_waiter()
  local channel, ended = sched.channel(1), sched.channel()
  local waiter = sched.submit(function() return channel:pop() end, anywhere())
  waiter:on_done(function() ended:push(true) end)
  local heir = sched.submit(function() for _ in channel:each() do end end, anywhere())
  sched.submit(function() local _ <close> = channel; channel:push(1); channel:push(2) end, anywhere())
  sched.sleep(math.random() * 1e-4)
  waiter:cancel(true)
  assert(ended:pop(60) and heir:wait(60), "a turn was lost")
end

local function play_round()
  sched.configure { workers = math.random(4) }
  local channel, producers, consumers, echoes = sched.channel(math.random(4)), {}, {}, {}
  for i = 1, PRODUCERS do producers[i] = sched.submit(function() produce(channel, i - 1) end, anywhere()) end
  for i = 1, CONSUMERS do consumers[i] = sched.submit(function() return consume(channel) end, anywhere()) end
  for i = 1, 8 do echoes[i] = sched.submit(echo, anywhere()) end
  for _, producer in ipairs(producers) do producer:get(60) end
  channel:close()
  local sum, count = 0, PRODUCERS * VALUES
  for _, consumer in ipairs(consumers) do sum = sum + consumer:get(60) end
  assert(sum == count * (count + 1) // 2, "a value was lost or repeated")
  for _, task in ipairs(echoes) do task:get(60) end
  cancel_a_waiter()
  assert(sched.run())
end

local rounds, stop_at = 0, sched.now() + seconds
repeat
  play_round()
  rounds = rounds + 1
until sched.now() >= stop_at
print(("%d rounds"):format(rounds))
