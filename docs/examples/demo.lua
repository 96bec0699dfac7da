-- Three kinds of job, written as ordinary closures. Run it with `make demo`.
local sched = require "sched"

local function primes_below(limit)
  local composite, count = {}, 0
  for n = 2, limit - 1 do
    if not composite[n] then
      count = count + 1
      for multiple = n * n, limit - 1, n do composite[multiple] = true end
    end
  end
  return count
end

local ticks = 0
sched.every_rate("200ms", function()
  ticks = ticks + 1
  print(("tick %d on worker %d"):format(ticks, sched.worker()))
end, { times = 5 })

sched.after("500ms", function() print("half a second has passed") end)

local sieve = sched.submit(function() return primes_below(1000000) end)

sched.run()
print(("%d ticks, and %d primes below a million"):format(ticks, sieve:get()))
