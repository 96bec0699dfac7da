-- Drops a script's optional statements for as long as it still fails.
local Script = require "generator.script"

local STATEMENT <const> = "%b" .. Script.OPEN .. Script.CLOSE

-- From the end, so that uses go before what they use.
local function pass(text, fails)
  for at = #text, 1, -1 do
    local statement = text:match("^" .. STATEMENT, at)
    local shorter = statement and text:sub(1, at - 1) .. text:sub(at + #statement)
    if shorter and fails(Script.unmarked(shorter)) then text = shorter end
  end
  return text
end

return function(text, fails)
  repeat
    local before = text
    text = pass(text, fails)
  until text == before
  return Script.unmarked(text)
end
