-- Follows a log and counts its lines by level, for a reporter to print.
-- The tailer and the reporter share `counts`, so they go to one worker and need no lock.
local sched = require "sched"

local path = os.tmpname()
local offset, counts = 0, { INFO = 0, ERROR = 0 }

-- Stands in for the application. It holds an open file, so it runs at home.
local log = assert(io.open(path, "w"))
local application = sched.every_rate("10ms", function(task)
  log:write(task:info().runs % 3 == 2 and "ERROR timed out\n" or "INFO served\n"):flush()
end, { name = "application", times = 9 })

local tailer = sched.every_delay("15ms", function(task)
  local finished = application:state() == "done"
  local file <close> = assert(io.open(path))
  file:seek("set", offset)
  for line in file:read("a"):gmatch ".-\n" do
    local level = line:match "^%u+"
    counts[level], offset = counts[level] + 1, offset + #line
  end
  if finished then task:cancel() end
end, { name = "tailer" })

local reporter = sched.every_rate("50ms", function(task)
  print(("%d served, %d failed"):format(counts.INFO, counts.ERROR))
  if tailer:state() == "cancelled" then task:cancel() end
end, { name = "reporter" })

sched.run()
os.remove(path)
for _, task in ipairs { application, tailer, reporter } do
  print(("%s (placement: %s)"):format(task:info().name, task:info().placement))
end
