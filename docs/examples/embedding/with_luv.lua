-- sched inside a luv program: lua5.4 with_luv.lua
local sched = require "sched"
local uv = require "luv"

local ticks = 0
sched.every_rate("20ms", function() ticks = ticks + 1 end, { times = 3 })
local answer = sched.after("10ms", function() return 6 * 7 end)

local watcher = uv.new_poll(sched.fd())
watcher:start("r", function()
  sched.poll()
  if #sched.tasks() == 0 then watcher:close() end
end)
uv.run()
print(("%d ticks, and the answer is %d"):format(ticks, answer:get()))
