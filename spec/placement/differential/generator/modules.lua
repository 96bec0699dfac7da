-- The files of the Lua modules that scripts require. Only their paths tell them apart.
local SOURCE <const> = [[
require("sched").shared("tally"):incr("loaded " .. ...)
local M, count, handlers, squares = { count = 0 }, 0, {}, {}
local function new(n)
  return { n = n, list = {}, set = {}, doomed = { a = 1 }, box = { n = 0 }, plain = {}, ranks = { 2, 1 } }
end
M.state = new(1)
M.state.sub = new(2)
function M.add(k) count = count + k end
function M.get() return count end
function M.reset(k) count = k end
function M:bump(k) self.count = self.count + k end
function M.on(k, handler) handlers[k] = handler end
function M.fire() local r = 0 for _, handler in pairs(handlers) do r = r + handler() end return r end
function M.square(k) squares[k] = squares[k] or k * k return squares[k] end
function M.cached() local r = 0 for _ in pairs(squares) do r = r + 1 end return r end
function M.double(k) return 2 * k end
return M
]]

local FOLDERS <const> = { own = "modules", installed = "share/lua/5.4" }

local modules = {}

--- Writes a module in each place for each of `count` roots, and returns their search path.
function modules.install(parent, count)
  local path = ""
  for place, name in pairs(FOLDERS) do
    local folder = parent .. "/" .. name
    assert(os.execute(("mkdir -p '%s'"):format(folder)))
    for i = 1, count do
      local file <close> = assert(io.open(("%s/%s_v%d.lua"):format(folder, place, i), "w"))
      assert(file:write(SOURCE))
    end
    path = path .. folder .. "/?.lua;"
  end
  return path
end

return modules
