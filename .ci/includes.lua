-- Checks that the C files' includes run one way: a folder includes only those above it in the table of
-- docs/architecture.md, and only a few modules (a .c file with its .h) include each other.
-- Usage: lua5.4 .ci/includes.lua FILE...
local ORDER, LARGEST_CYCLE = "docs/architecture.md", 6

local failed = false
local function complain(...)
  io.stderr:write(string.format(...), "\n")
  failed = true
end

---@type table<string, integer> the line of each folder or public header in the table
local ranks = {}
local row = 0
for line in io.lines(ORDER) do
  row = row + 1
  local path = line:match "^| `(core/[^`]+)` |" or line:match "^| `(host/[^`]+)` |"
  if path then ranks[path] = row end
end

---A subfolder counts as part of its parent.
---@param path string
---@return string
local function folder_of(path) return path:match "^[^/]+/[^/]+/" or path end

---@type table<string, table<string, true>> the modules that each includes
local includes = {}
for _, path in ipairs(arg) do
  local module, folder = path:sub(1, -3), folder_of(path)
  includes[module] = includes[module] or {}
  if not ranks[folder] then complain("%s: add %s to the table in %s", path, folder, ORDER) end
  local number = 0
  for line in io.lines(path) do
    number = number + 1
    local header = line:match '^%s*#%s*include%s*"(.*%.h)"'
    if header == "lsched.h" then header = "core/lsched.h" end -- as it is called once installed
    if header then
      local other = folder_of(header)
      includes[module][header:sub(1, -3)] = true
      if not ranks[other] then
        complain("%s:%d: name %s by its path from the root, in a folder of %s", path, number, header, ORDER)
      elseif ranks[other] > (ranks[folder] or math.huge) then
        complain("%s:%d: %s may not include %s, which is below it in %s", path, number, folder, other, ORDER)
      end
    end
  end
end

---Adds to `reached` all that a module includes, directly or not.
---@param module string
---@param reached table<string, true>
---@return table<string, true>
local function reach(module, reached)
  for other in pairs(includes[module] or {}) do
    if not reached[other] then
      reached[other] = true
      reach(other, reached)
    end
  end
  return reached
end

local reaches, largest = {}, 0
for module in pairs(includes) do reaches[module] = reach(module, {}) end
for module, reached in pairs(reaches) do
  local cycle = {}
  for other in pairs(reached) do
    if reaches[other] and reaches[other][module] then cycle[#cycle + 1] = other end
  end
  table.sort(cycle)
  largest = math.max(largest, #cycle)
  if #cycle > LARGEST_CYCLE and cycle[1] == module then
    complain("%d modules include each other, and at most %d may: %s", #cycle, LARGEST_CYCLE, table.concat(cycle, " "))
  end
end

print(("The largest cycle has %d modules."):format(largest))
os.exit(not failed)
