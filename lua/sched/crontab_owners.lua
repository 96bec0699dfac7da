-- Which stored entries are whose, so that crontabs can share a queue. Each lists its owners, as
-- "machine:path", and leaves the queue with the last of them.
--
-- A file can move, and a machine's name can change, as a container's does at every start. So after
-- either, an owner is taken for an earlier version of a file if most of their entries are alike.

---@alias sched.EntryOwners table<string, string[]> by the entry's name

---@class sched.CrontabOwners
local owners = {}

--- A pipe gets a machine of its own, so only its entries tell what it is. Links are not followed,
--- since a deployment often points one at a new folder.
---@param file string
---@param folder string the working directory
---@param machine string
---@return string
function owners.of_file(file, folder, machine)
  if file == "-" or file:find "^/dev/" then return ("%x:-"):format(math.random(0)) end
  local parts = {}
  for part in (file:find "^/" and file or folder .. "/" .. file):gmatch "[^/]+" do
    if part == ".." then parts[#parts] = nil elseif part ~= "." then parts[#parts + 1] = part end
  end
  local owner = ("%s:/%s"):format(machine, table.concat(parts, "/"))
  -- JSON then holds it as it is.
  return (owner:gsub('[%%%c"\\\x80-\xff]', function(byte) return ("%%%02x"):format(byte:byte()) end))
end

---@param entries sched.EntryOwners
---@return table<string, table<string, true>> names by owner
local function by_owner(entries)
  local names = {}
  for name, list in pairs(entries) do
    for _, owner in ipairs(list) do
      names[owner] = names[owner] or {}
      names[owner][name] = true
    end
  end
  return names
end

---@param a table<string, true>
---@param b table<string, true>
---@return boolean
local function is_mostly_in(a, b)
  local balance = 0
  for name in pairs(a) do balance = balance + (b[name] and 1 or -1) end
  return balance > 0
end

--- Machines keep different crontabs at one path, such as /etc/crontab, so that takes a closer likeness.
---@param old string
---@param old_names table<string, true>
---@param new string
---@param new_names table<string, true>
---@param is_missing fun(path: string): boolean
---@return boolean
local function is_earlier_version(old, old_names, new, new_names, is_missing)
  if old == new then return true end
  local old_machine, old_path = old:match "^(.-):(.*)"
  local new_machine, new_path = new:match "^(.-):(.*)"
  local keeps_most, adds_few = is_mostly_in(old_names, new_names), is_mostly_in(new_names, old_names)
  if old_machine ~= new_machine then return old_path == new_path and keeps_most and adds_few end
  return (keeps_most or adds_few)
    and is_missing((old_path:gsub("%%(%x%x)", function(code) return string.char(tonumber(code, 16)) end)))
end

--- The owners of each entry that loading some files declares or gives up. One with none is to go.
---@param stored sched.EntryOwners
---@param loaded table<string, table<string, true>> the names in each file, by its owner
---@param is_missing fun(path: string): boolean on this machine
---@return sched.EntryOwners
function owners.after_loading(stored, loaded, is_missing)
  local replaced, changed = {}, {}
  for old, old_names in pairs(by_owner(stored)) do
    for new, names in pairs(loaded) do
      replaced[old] = replaced[old] or is_earlier_version(old, old_names, new, names, is_missing)
    end
    for name in pairs(replaced[old] and old_names or {}) do changed[name] = {} end
  end
  for new, names in pairs(loaded) do
    for name in pairs(names) do changed[name] = { new } end
  end
  for name, list in pairs(changed) do
    for _, old in ipairs(stored[name] or {}) do
      if not replaced[old] then list[#list + 1] = old end
    end
  end
  return changed
end

return owners
