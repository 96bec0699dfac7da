-- A script under construction: its text, and the random choices that lead to it.
local Script = {}
Script.__index = Script

--- Brackets a statement that can be dropped without making the outcome depend on timing.
Script.OPEN, Script.CLOSE = "\1", "\2"

function Script.new(seed)
  local script = setmetatable({ state = seed, count = 0, lines = {}, roots = {} }, Script)
  script:random(2)
  return script
end

function Script.optional(statement)
  return Script.OPEN .. statement .. Script.CLOSE
end

function Script.unmarked(text)
  return (text:gsub("[" .. Script.OPEN .. Script.CLOSE .. "]", ""):gsub("\n%s*\n", "\n"))
end

-- Its own generator, so that a seed means the same script everywhere.
function Script:random(n)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return (self.state >> 33) % n + 1
end

function Script:chance(percent) return self:random(100) <= percent end
function Script:pick(list) return list[self:random(#list)] end
function Script:emit(line, ...) self.lines[#self.lines + 1] = line:format(...) end
function Script:emit_optional(line, ...) self:emit("%s", Script.optional(line:format(...))) end

function Script:unique()
  self.count = self.count + 1
  return self.count
end

--- Replaces each lone capital letter by its entry in `values`, and K by a number not used before.
--- An entry that is a function is called at each use.
function Script:fill(template, values)
  local number = self:unique()
  return (template:gsub("%f[%w_]%u%f[^%w_]", function(letter)
    local value = letter == "K" and number or assert(values[letter], letter)
    return type(value) == "function" and value() or value
  end))
end

return Script
