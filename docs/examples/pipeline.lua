-- A pipeline of three stages: one job lists numbers, four factor them in parallel, and one keeps the
-- record. The channels are small, so a fast stage waits for a slow one.
local sched = require "sched"

local numbers, results = sched.channel(16), sched.channel(16)

sched.submit(function()
  local _ <close> = numbers
  for n = 2, 5000 do numbers:push(n) end
end, { name = "list" })

local function factor()
  for n in numbers:each() do
    local factors, rest, divisor = {}, n, 2
    while rest > 1 do
      if rest % divisor == 0 then
        factors[#factors + 1], rest = divisor, rest // divisor
      else
        divisor = divisor + 1
      end
    end
    results:push { n = n, factors = factors }
  end
end

local factoring = {}
for i = 1, 4 do factoring[i] = sched.submit(factor, { name = "factor " .. i }) end

sched.submit(function()
  sched.all(factoring)
  results:close()
end, { name = "close" })

local primes, longest = 0, { factors = {} }
sched.submit(function()
  for result in results:each() do
    if #result.factors == 1 then primes = primes + 1 end
    if #result.factors > #longest.factors then longest = result end
  end
end, { name = "record" })

assert(sched.run())
print(("%d primes, and %d has %d factors (placement: %s)")
  :format(primes, longest.n, #longest.factors, factoring[1]:info().placement))
