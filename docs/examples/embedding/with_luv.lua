-- sched inside a luv program: lua5.4 with_luv.lua
local sched = require "sched"
local uv = require "luv"

local watcher = uv.new_poll(sched.fd())
watcher:start("r", function() sched.poll() end)

local ticks = 0
local ticker = sched.every_rate("20ms", function() ticks = ticks + 1 end, { times = 3 })
local answer = sched.submit(function()
  ticker:wait()
  return 6 * 7
end)
answer:on_done(function()
  print(("%d ticks, and the answer is %d"):format(ticks, answer:get()))
  watcher:close()
end)
uv.run()
