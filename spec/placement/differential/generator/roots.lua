-- Each function declares one kind of root (see access.lua) under the given name, and returns it.
local templates = require "generator.templates"

local roots = {}

-- A copy of the root with `name` for each @.
local function named(root, name)
  local copy = {}
  for key, value in pairs(root) do
    copy[key] = type(value) == "table" and named(value, name) or value:gsub("@", name)
  end
  return copy
end

function roots.hidden_scalar(script, name)
  script:emit("local add_%s, get_%s", name, name)
  script:emit("do local n = 0; function add_%s(k) n = n + k end", name)
  script:emit("function get_%s() return n end end", name)
  return named({ writes = { "add_@(K)" }, reads = { "get_@()" }, whole = "get_@()" }, name)
end

function roots.scalar(script, name)
  local global = script:chance(33)
  local scope = global and "" or "local "
  if global and script:chance(30) then name = name .. ("_long"):rep(9) end
  script:emit_optional("%s%s = %s", scope, name, script:pick { "0", "1.5", "nil" })
  script:emit_optional("%sfunction add_%s(k) %s = (%s or 0) + k end", scope, name, name, name)
  script:emit_optional("%sfunction get_%s() return %s or 0 end", scope, name, name)
  local writes = { "@ = (@ or 0) + K", "add_@(K)", "apply(add_@, K)", "({ add_@ })[1](K)" }
  local reads = { "(@ or 0)", "get_@()", "apply(get_@)" }
  if global and script:chance(30) then
    writes[#writes + 1], reads[#reads + 1] = "_G.@ = (_G.@ or 0) + K", "(_G.@ or 0)"
  end
  if global and script:chance(15) then
    writes[#writes + 1] = script:pick {
      "_ENV['@' .. ''] = get_@() + K", "load('@ = (@ or 0) + K', '', 't', _ENV)()",
    }
  end
  return named({ writes = writes, reads = reads, sets = { "@ = K", "@ = nil" }, whole = "@" }, name)
end

function roots.table(script, name)
  local root = { routes = { name }, waiting = {}, whole = name }
  script:emit("%s%s = new(%d)", script:chance(75) and "local " or "", name, script:random(9))
  script:emit("%s.sub = new(1)", name)
  if script:chance(20) then script:emit_optional("%s.sub.parent = %s", name, name) end
  root.class = script:chance(40) and script:pick { "Class", "Derived", "Fancy" }
  if root.class then script:emit_optional("setmetatable(%s, %s)", name, root.class) end
  for _ = 1, script:random(3) - 1 do
    local route = script:pick(templates.ROUTES)
    if not route.rare or script:chance(30) then
      script:emit_optional("%s", (route[1]:gsub("@", name)))
      root.routes[#root.routes + 1] = route[2]:gsub("@", name)
    end
  end
  return root
end

local MODULE_STATES <const> = {
  { writes = { "@.add(K)" }, reads = { "@.get()", "@.double(2)" }, sets = { "@.reset(K)" }, whole = "@.get()" },
  { writes = { "@:bump(K)", "@.count = @.count + K" }, reads = { "@.count" }, whole = "@.count" },
  { writes = { "@.on(K, function() return K end)" }, reads = { "@.fire()" }, whole = "@.fire()" },
  { writes = { "@.square(K)" }, reads = { "@.cached()", "@.double(3)" }, whole = "@.cached()" },
  { routes = { "@.state" }, waiting = {}, whole = "@.state" },
}

function roots.module(script, name)
  local module = ("'%s_%s'"):format(script:pick { "own", "installed" }, name)
  local expression = script:pick { name, name, "require(@)", "select(2, pcall(require, @))" }:gsub("@", module)
  if expression == name then
    script:emit_optional("local %s = require %s", name, module)
  elseif script:chance(25) then
    script:emit_optional("require %s", module)
  end
  local root = named(script:pick(MODULE_STATES), expression)
  -- Looking must not load it.
  root.whole = ("tally:get('loaded ' .. %s), package.loaded[%s] and %s"):format(module, module, root.whole)
  return root
end

local IMMOVABLES <const> = {
  { make = "io.tmpfile()", use = "@:write(K)", look = "@:seek 'cur'" },
  { make = "started(adder)", use = "@(K)", look = "@(0)" },
  { make = "coroutine.create(adder)", use = "coroutine.resume(@, 1)", look = "#coroutine.status(@)", whole = "@" },
  { make = "('x'):rep(9999):gmatch '()'", use = "@()", look = "#type(@)", whole = "@ and @()" },
  { make = "setmetatable({}, { __mode = 'k' })", use = "@[K] = Class", look = "tablex.size(@)", whole = "@" },
}

function roots.immovable(script, name)
  local kind = script:pick(IMMOVABLES)
  local holder = script:pick { { "local @", "@" }, { "@ = nil", "@" }, { "local @ = {}", "@.it" } }
  local declaration, variable = table.unpack(named(holder, name))
  script:emit_optional("%s", declaration)
  if script:chance(20) then script:emit_optional("%s = %s", variable, kind.make) end
  local read = ("(@ and %s or 0)"):format(kind.look)
  return named({
    writes = {
      ("@ = @ or %s; %s"):format(kind.make, kind.use),
      ("if not @ then @ = assert(%s) end %s"):format(kind.make, kind.use),
    },
    reads = { read }, sets = { "@ = nil", "@ = " .. kind.make }, whole = kind.whole or read,
  }, variable)
end

-- State in the libraries. A job that uses only `reads` captures nothing else.
local SETTINGS <const> = {
  { first = "math.randomseed(7)", writes = { "tally:incr('drawn', math.random(0) >> 40)" },
    reads = { "math.floor(2.5)" }, sets = { "math.randomseed(K)" }, whole = "math.random(0)" },
  { writes = { "string.calls = (string.calls or 0) + K" },
    reads = { "(string.scaled and ('abc'):scaled() or 0)", "((''):upper().calls or 0)" },
    sets = { "function string.scaled(s) return #s * K end", "string.scaled = nil" }, whole = "string.calls" },
  { first = "local getenv, lookups = os.getenv, 0", writes = { "os.getenv 'unset'" },
    reads = { "#(os.getenv 'unset' or '')" }, whole = "lookups",
    sets = {
      "os.getenv = function() return ('x'):rep(K) end", "os.getenv = getenv",
      "function os.getenv() lookups = lookups + 1; return 'spy' end",
    } },
  { first = "os.time = function() return 1 end", reads = { "os.time()" }, whole = "os.time()",
    writes = { "local time = os.time; os.time = function() return time() + K end" },
    sets = { "os.time = function() return K end" } },
  { needs = "cjson", first = "local cjson = require 'cjson'", writes = { "cjson.encode_number_precision(3)" },
    reads = { "#cjson.encode(math.pi)", "(pcall(cjson.encode, math.huge) and 1 or 0)" },
    sets = { "cjson.encode_number_precision(K % 14 + 1)", "cjson.encode_invalid_numbers(K % 2 == 0)" },
    whole = "cjson.encode(math.pi)" },
}

function roots.setting(script, name)
  local root = script:pick(SETTINGS)
  local missing = root.needs and not package.searchpath(root.needs, package.cpath)
  if missing or script.settings[root] then return roots.scalar(script, name) end
  script.settings[root] = true
  if root.first then script:emit("%s", root.first) end
  return root
end

return roots
