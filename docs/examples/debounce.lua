-- Saves a document once its edits have stopped for a while.
-- The editor and the saves that it schedules share `pending` and `text`, so they stay together.
local sched = require "sched"

local function debounce(delay, f)
  local pending
  return function()
    if pending then pending:cancel() end
    pending = sched.after(delay, f)
  end
end

local text, saved = "", {}
local save_soon = debounce("100ms", function() saved[#saved + 1] = text end)

local editor = sched.every_rate("5ms", function()
  text = text .. ("hello"):sub(#text + 1, #text + 1)
  save_soon()
end, { name = "editor", times = 5 })

sched.run()
print(("saved: %s (placement: %s)"):format(table.concat(saved, ", "), editor:info().placement))
