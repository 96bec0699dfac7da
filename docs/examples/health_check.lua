-- Checks a service, and raises the alarm after three failures in a row.
-- `failures` is an ordinary local: the job moves to a worker with it, and it comes back at the end.
local sched = require "sched"

local probe = arg[1] or "test -e service.pid" -- for a URL, see monitor.lua
local failures = 0

local check = sched.every_rate("20ms", function()
  failures = os.execute(probe) and 0 or failures + 1
  if failures == 3 then print "the service is down" end
end, { name = "health", times = 5 })

sched.run()
print(("%d failures in a row (placement: %s)"):format(failures, check:info().placement))
