-- Refreshes a cache in the background while other jobs read it.
-- A plain table would put them all on one worker. With a shared store each runs anywhere.
local sched = require "sched"

local cache = sched.shared "rates"

local function fetch_rates() -- stands in for a slow request
  return { EUR = 0.9, GBP = 0.8, fetched = sched.time() }
end

cache:set("latest", fetch_rates())
local refresher = sched.every_delay("20ms", function()
  cache:set("latest", fetch_rates())
  cache:incr "refreshes"
end, { name = "refresh", times = 3 })

for i, currency in ipairs { "EUR", "GBP" } do
  sched.after(0.03 * i, function()
    print(("100 USD is %.0f %s"):format(100 * cache:get("latest")[currency], currency))
  end)
end

sched.run()
print(("%d refreshes (placement: %s)"):format(cache:get "refreshes", refresher:info().placement))
