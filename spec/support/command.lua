-- Runs the command, or a script under it, in a process of its own.
local command = {}

local HANG_GUARD <const> = "timeout -k 5 120"

--- Source, on one line, of `signal([name])`, by which a script signals its own process at a known
--- point. ThreadSanitizer loses a signal that finds a thread stuck or ending, so this names its own
--- thread, and only once that has started the shell and takes signals again.
command.SIGNAL = ([[
local function signal(name)
  local stat <close> = assert(io.open "/proc/thread-self/stat")
  io.popen(("read -r line; kill -%s %d"):format(name or "TERM", stat:read "n"), "w"):close()
end
]]):gsub("\n", " ")

local function quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

local function first_line_of(shell)
  local pipe <close> = assert(io.popen(shell))
  return assert(pipe:read "l", shell)
end

local root = first_line_of "pwd"

-- Scripts run in their own folder, where a path relative to the repository would mean nothing.
local function absolute(path)
  return path:sub(1, 1) == "/" and path or root .. "/" .. path:gsub("^%./", "")
end

local SCHED <const> = absolute(os.getenv "SCHED" or "build/sched")

local function search_path(name, paths)
  return ("%s=%s"):format(name, quote(paths:gsub("[^;]+", absolute) .. ";;"))
end

local function write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

local function words(list)
  local quoted = {}
  for i, word in ipairs(list or {}) do quoted[i] = quote(tostring(word)) end
  return table.concat(quoted, " ")
end

local function temporary_folder()
  return setmetatable({ path = first_line_of "mktemp -d" }, {
    __close = function(folder) os.execute("rm -rf " .. quote(folder.path)) end,
  })
end

local function execute(scratch, folder, line, stdin)
  write(scratch .. "/stdin", stdin or "")
  local at = quote(scratch)
  local _, how, code = os.execute(table.concat({
    "cd", quote(folder), "&&",
    search_path("LUA_PATH", package.path), search_path("LUA_CPATH", package.cpath),
    HANG_GUARD, line, ("<%s/stdin >%s/stdout 2>%s/stderr"):format(at, at, at),
  }, " "))
  return {
    status = how == "signal" and 128 + code or code,
    stdout = read(scratch .. "/stdout"),
    stderr = read(scratch .. "/stderr"),
  }
end

---@class CommandResult
---@field status integer 124 if it hung
---@field stdout string
---@field stderr string

--- Runs the bare command from the repository's root.
---@param arguments string[]
---@return CommandResult
function command.raw(arguments)
  local scratch <close> = temporary_folder()
  return execute(scratch.path, root, quote(SCHED) .. " " .. words(arguments))
end

---@class CommandOptions
---@field args? string[] for the script
---@field lua? boolean use plain lua5.4 and not the command
---@field files? table<string, string> more files to put beside the script
---@field options? string shell words to put before the script's name
---@field stdin? string

--- Runs `source` as jobs.lua, in a fresh folder.
---@param source string
---@param how? CommandOptions
---@return CommandResult
function command.run(source, how)
  how = how or {}
  local scratch <close> = temporary_folder()
  local folder = scratch.path .. "/script"
  assert(os.execute("mkdir " .. quote(folder)))
  write(folder .. "/jobs.lua", source)
  for name, text in pairs(how.files or {}) do
    local parent = name:match "^(.*)/"
    if parent then assert(os.execute("mkdir -p " .. quote(folder .. "/" .. parent))) end
    write(folder .. "/" .. name, text)
  end
  local program = how.lua and "lua5.4" or quote(SCHED)
  local line = table.concat({ program, how.options or "", "jobs.lua", words(how.args) }, " ")
  return execute(scratch.path, folder, line, how.stdin)
end

-- For specs that keep a process running.
command.SCHED, command.quote, command.temporary_folder = SCHED, quote, temporary_folder
command.read, command.write = read, write

return command
