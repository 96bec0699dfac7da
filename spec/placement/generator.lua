-- Makes up scripts whose results do not depend on the order of their jobs.
--
-- A script has a few roots (variables and tables) and runs in rounds. In a round, jobs change some
-- roots, always in ways that commute, and read only the others, unless they first wait for every
-- writer. The script gets `sched` and `note` as arguments, and returns all that it has seen.

local PRELUDE <const> = [[
local sched, note = ...
local tablex, List = require "pl.tablex", require "pl.List"
local seen = {}
local Class = {}
Class.__index = Class
function Class:add(k) self.n = self.n + k; return self end
function Class:total() return self.n + self.sub.n end
local Derived = setmetatable({}, Class)
Derived.__index = Derived
function Derived:add(k) return Class.add(self, k) end
local Fancy = { __index = Class, __call = Class.add, __tostring = function() return "fancy" end }
local function id(...) return ... end
local function third(x) return 1, 2, x end
local function last(...) return (select(-1, ...)) end
local function bump(t, k) t.n = t.n + k end
local function bump_all(k, ...) for _, t in ipairs { ... } do t.n = t.n + k end end
local function apply(f, ...) return f(...) end
local function deep(t, depth) if depth == 0 then return t end return deep(t, depth - 1) end
local function sum(t) local s = t.n for _, k in ipairs(t.list) do s = s + k end return s end
local function new(n)
  return { n = n, list = {}, set = {}, doomed = { a = 1, b = 2 }, box = { n = 0 }, plain = {} }
end
]]

-- Expressions for the same table as T. None uses __concat, which can crash Lua 5.4.4 by itself.
local DETOURS <const> = {
  "(T)", "id(T)", "last(1, T)", "select(3, third(T))", "assert(T)", "deep(T, 2)", "apply(id, T)",
  "(K > 0 and T or nil)", "(nil or T)", "({ T })[1]", "({ x = T }).x", "table.unpack { T }",
  "table.pack(T)[1]", "table.remove { T }", "next { [T] = true }", "select(2, next { T })",
  "select(2, pcall(id, T))", "select(2, pcall(error, T))", "select(2, xpcall(id, id, T))",
  "select(2, xpcall(id(id, id, T)))", "(function() return T end)()",
  "(function(...) local _, t = ... return t end)(0, T)",
  "(function() local t; local function set() t = T end set() return t end)()",
  "(function() local a, b = nil, T; for _ = 1, 3 do a, b = b, a end return a end)()",
  "(function() local a, b; ::again:: if a then return a end a, b = b, T; goto again end)()",
  "(function() local t repeat local u = t; t = T until u return t end)()",
  "(function() for _, t in pairs { T } do return t end end)()",
  "(function() for t in id, T do return t end end)()",
  "coroutine.wrap(function() coroutine.yield(T) end)()", "coroutine.wrap(id)(T)",
  "setmetatable({}, { __index = { x = T } }).x", "getmetatable(setmetatable({}, T))",
  "(setmetatable({}, { __add = last }) + T)", "(setmetatable({}, { __mul = last }) * T)",
  "setmetatable({}, { __index = last })[T]", "setmetatable({}, { __call = last })(T)",
  "List({ T }):pop()", "tablex.copy({ T })[1]",
  "(function(t) if type(t) ~= 'table' then return end return t end)(T)",
  "(function(t) local k = type(t); if k == 'string' then t = nil end return t end)(T)",
  "(function(t, u) local k = type(u); u = t; if k ~= 'table' then return u end end)(T)",
  "(function(t, type) if type(t) ~= 'table' then return t end end)(T, id)",
  "(function(...) return (select(5, ...)) end)(1, 2, 3, 4, T)", "select(2, id(1, T))",
  "(function(...) return (function(_, _, t) return t end)(0, ...) end)(1, T)",
}

local WRITES <const> = {
  "local t = T; t.n = t.n + K", "local t = T; t.n = t.n + K", "bump(T, K)", "bump_all(K, T)",
  "local t = T; rawset(t, 'n', t.n + K)", "table.insert(T.list, K)", "table.insert(T.list, 1, K)",
  "local l = T.list; l[#l + 1] = K", "T.set[K] = true", "T.set['k' .. K] = K + 0.5",
  "T.doomed.a = nil", "local t = T; t.box = { n = t.box.n + K }", "T.set[K] = { K, { K } }",
  "local t = T; t.set[K] = t", "T.set[K] = Class", "T.set[K] = function() return K end",
  "setmetatable(T.plain, Class)", "Class.add(T, K)", "pcall(bump, T, K)", "apply(bump, T, K)",
  "xpcall(bump, print, T, K)", "table.sort(T.list)", "table.move({ K }, 1, 1, K, T.set)",
  "tablex.update(T.set, { [K] = 1 })", "List.append(T.list, K)", "apply(table.insert, T.list, K)",
  "local t = T; ('x'):gsub('.', function() t.n = t.n + K end)",
  "local t = T; local _ <close> = setmetatable({}, { __close = function() bump(t, K) end })",
  "setmetatable({}, { __newindex = T.set })[K] = 1", "local _ENV = T; n = n + K",
  "local d = T.doomed; for k in pairs(d) do d[k] = nil end",
}

local READS <const> = {
  "T.n", "sum(T)", "#T.list", "T.box.n", "rawget(T, 'n')", "tablex.size(T.set)",
  "(T.doomed.a or 0)", "(getmetatable(T.plain) == Class and 1 or 0)", "apply(sum, T)",
}

local CONTROLS <const> = {
  "S", "S", "S", "for _ = 1, 2 do S end", "if K > 0 then S end", "if K < 0 then S end",
  "assert(pcall(function() S end))", "local i = 0; ::top:: i = i + 1; S if i < 2 then goto top end",
  "local function inner() S end inner()", "coroutine.wrap(function() S end)()",
  "local i = 0; while true do i = i + 1; if i > 2 then break end S end",
}

local DRAIN <const> = "while sched.tasks()[1] do sched.sleep(1e-4) end"

local Script = {}
Script.__index = Script

-- Its own generator, so that a seed means the same script everywhere.
function Script:random(n)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return (self.state >> 33) % n + 1
end

function Script:chance(percent) return self:random(100) <= percent end
function Script:pick(list) return list[self:random(#list)] end
function Script:emit(line, ...) self.lines[#self.lines + 1] = line:format(...) end

function Script:unique()
  self.count = self.count + 1
  return self.count
end

function Script:fill(template, values)
  values.K = self:unique()
  return (template:gsub("%f[%w_]%u%f[^%w_]", values))
end

-- Roots. Each has templates that write it, read it, and show it whole.

local function scalar_root(script, name)
  local kind = script:random(4)
  if kind == 1 then
    script:emit("local add_%s, get_%s", name, name)
    script:emit("do local n = 0; function add_%s(k) n = n + k end", name)
    script:emit("function get_%s() return n end end", name)
    local get = "get_" .. name .. "()"
    return { writes = { "add_" .. name .. "(K)" }, reads = { get }, whole = get }
  end
  local scope = kind == 2 and "" or "local "
  if kind == 2 and script:chance(30) then name = name .. ("_long"):rep(9) end
  script:emit("%s%s = %s", scope, name, script:pick { "0", "1.5", "nil" })
  script:emit("%sfunction add_%s(k) %s = (%s or 0) + k end", scope, name, name, name)
  script:emit("%sfunction get_%s() return %s or 0 end", scope, name, name)
  local writes = { "@ = (@ or 0) + K", "add_@(K)", "apply(add_@, K)", "({ add_@ })[1](K)" }
  local reads = { "(@ or 0)", "get_@()", "apply(get_@)" }
  if kind == 2 and script:chance(30) then
    writes[#writes + 1], reads[#reads + 1] = "_G.@ = (_G.@ or 0) + K", "(_G.@ or 0)"
  end
  if kind == 2 and script:chance(15) then
    writes[#writes + 1] = script:pick {
      "_ENV['@' .. ''] = get_@() + K", "load('@ = (@ or 0) + K', '', 't', _ENV)()",
    }
  end
  for _, list in ipairs { writes, reads } do
    for i, template in ipairs(list) do list[i] = template:gsub("@", name) end
  end
  return { writes = writes, reads = reads, whole = name }
end

-- A declaration, and the expression for the table that it leads to.
local ROUTES <const> = {
  { "local alias_@ = @", "alias_@" },
  { "global_@ = @", "global_@" },
  { "local in_@ = { a = { b = @ } }", "in_@.a.b" },
  { "local list_@ = { @ }", "list_@[#list_@]" },
  { "local by_@ = { key = @ }", "by_@[('KEY'):lower()]" },
  { "local raw_@ = { key = @ }", "rawget(raw_@, 'key')" },
  { "local keys_@ = { [@] = true }", "next(keys_@)" },
  { "local function get_@() return @ end", "get_@()" },
  { "local heir_@ = setmetatable({}, { __index = { it = @ } })", "heir_@.it" },
  { "local lazy_@ = setmetatable({}, { __index = function() return @ end })", "lazy_@.it" },
  { "local meta_@ = setmetatable({}, { it = @ })", "getmetatable(meta_@).it" },
  { "local call_@ = setmetatable({}, { __call = function(_, _, t) return t end })",
    "call_@(0, @)" },
  { "local neg_@ = setmetatable({}, { __unm = function() return @ end })", "(-neg_@)" },
  { "local each_@ = setmetatable({}, { __pairs = function() return next, { @ } end })",
    "(function() for _, t in pairs(each_@) do return t end end)()" },
  { "package.loaded['generated.@'] = { it = @ }", "require('generated.@').it" },
  { "function string.generated_@() return @ end", "(''):generated_@()", rare = true },
  { "table.generated_@ = @", "table.generated_@", rare = true },
  { "local weak_@ = setmetatable({ @ }, { __mode = 'k' })", "weak_@[1]", rare = true },
  { "local co_@ = coroutine.wrap(function() while true do coroutine.yield(@) end end)",
    "co_@()", rare = true },
}

local function table_root(script, name)
  local root = { routes = { name }, whole = name }
  script:emit("%s%s = new(%d)", script:chance(75) and "local " or "", name, script:random(9))
  script:emit("%s.sub = new(1)", name)
  if script:chance(20) then script:emit("%s.sub.parent = %s", name, name) end
  root.class = script:chance(40) and script:pick { "Class", "Derived", "Fancy" }
  if root.class then script:emit("setmetatable(%s, %s)", name, root.class) end
  for _ = 1, script:random(3) - 1 do
    local route = script:pick(ROUTES)
    if not route.rare or script:chance(30) then
      script:emit("%s", (route[1]:gsub("@", name)))
      root.routes[#root.routes + 1] = route[2]:gsub("@", name)
    end
  end
  return root
end

function Script:table_in(root, whole)
  local expression = self:pick(root.routes)
  if not whole and self:chance(25) then expression = "(" .. expression .. ").sub" end
  while self:chance(self.deviousness) do
    expression = "(" .. self:fill(self:pick(DETOURS), { T = "(" .. expression .. ")" }) .. ")"
  end
  return "(" .. expression .. ")"
end

function Script:write(root)
  local statement
  if root.writes then
    statement = self:fill(self:pick(root.writes), {})
  elseif root.class and self:chance(40) then
    local call = root.class == "Fancy" and self:chance(50) and "T(K)" or "T:add(K):add(1)"
    statement = self:fill(call, { T = self:table_in(root, true) })
  else
    statement = self:fill(self:pick(WRITES), { T = self:table_in(root) })
  end
  return "do " .. self:fill(self:pick(CONTROLS), { S = "do " .. statement .. " end" }) .. " end"
end

function Script:read(root)
  if root.reads then return self:pick(root.reads) end
  if root.class and self:chance(30) then return self:table_in(root, true) .. ":total()" end
  return self:fill(self:pick(READS), { T = self:table_in(root) })
end

-- Jobs

function Script:child(round, depth)
  local body = self:body(round, depth + 1)
  return self:pick {
    "r = r + sched.submit(function() " .. body .. " return r end):get()",
    "sched.after(0, function() " .. body .. " end)",
    "sched.every_delay(0, 1e-5, function() " .. body .. " end, { times = 2 })",
    "do local mine = 0; sched.submit(function() mine = mine + 1; " .. body
      .. " end):get(); r = r + mine end",
    "do local mine = new(0); sched.submit(function() "
      .. self:write { routes = { "mine" }, writes = { "bump(mine, K)", "bump_all(K, mine)" } }
      .. " end):get(); r = r + mine.n end",
  }
end

function Script:body(round, depth)
  local parts, writes = { "note(); local r = 0" }, self:chance(60)
  for _ = 1, self:random(3) do
    if writes and #round.changing > 0 and self:chance(70) then
      parts[#parts + 1] = self:write(self:pick(round.changing))
    elseif #round.steady > 0 then
      parts[#parts + 1] = "r = r + " .. self:read(self:pick(round.steady))
    end
    if self:chance(5) then parts[#parts + 1] = "sched.sleep(0)" end
    if depth < 2 and round.children and self:chance(15) then
      parts[#parts + 1] = self:child(round, depth)
    end
  end
  return table.concat(parts, ";\n  ") .. ";"
end

function Script:ending()
  local root = self:pick(self.roots)
  if self:chance(70) or not root.routes then return "return r" end
  return self:fill(self:pick {
    "return r, T", "return { r, { T } }", "error { r, T }", "error(T)",
    "local t = T; return function() return r + t.n end",
  }, { T = self:table_in(root) })
end

function Script:job(round)
  local body, options = self:body(round, 0), ""
  if self:chance(8) then options = self:pick { "group = 'a'", "group = 'b'", "on = 'home'" } end
  local copies = self:chance(25) and self:random(3) or 1
  self:emit("for i = 1, %d do local own = { i }", copies)
  if self:chance(20) then
    self:emit("seen[#seen + 1] = own")
    self:emit("tasks[#tasks + 1] = sched.%s(0, 1e-5, function() own[1] = own[1] + 1; %s",
      self:pick { "every_rate", "every_delay" }, body)
    self:emit("own[2] = r end, { times = 3, %s }) end", options)
  else
    self:emit("tasks[#tasks + 1] = sched.after(%s, function() %s r = r + own[1]; %s end, { %s })",
      self:pick { "0", "0", "1e-4" }, body, self:ending(), options)
    self:emit("end")
  end
end

function Script:observer(round)
  self:emit("local writers = table.move(tasks, 1, #tasks, 1, {})")
  self:emit("tasks[#tasks + 1] = sched.submit(function() note()")
  self:emit("  for _, task in ipairs(writers) do task:wait() end")
  self:emit("  return %s end)", self:read(self:pick(round.changing)))
end

function Script:round()
  local round = { changing = {}, steady = {}, children = self:chance(35) }
  for _, root in ipairs(self.roots) do
    table.insert(self:chance(45) and round.changing or round.steady, root)
  end
  self:emit("do local tasks = {}")
  for _ = 1, self:random(5) do self:job(round) end
  if not round.children and #round.changing > 0 and self:chance(30) then self:observer(round) end
  if self:chance(40) then self:emit("%s", self:write(self:pick(self.roots))) end
  if self:chance(60) then
    self:emit("sched.run()")
  else
    self:emit("for _, task in ipairs(tasks) do task:wait() end")
    if round.children then
      self:emit(self:pick { "sched.run()", "sched.sleep(2e-4); sched.run()", DRAIN })
    end
  end
  self:emit("for _, task in ipairs(tasks) do seen[#seen + 1] = { pcall(task.get, task) } end")
  for _, root in ipairs(self.roots) do self:emit("seen[#seen + 1] = %s", self:read(root)) end
  self:emit("end")
end

return function(seed)
  local script = setmetatable({ state = seed, count = 0, lines = {}, roots = {} }, Script)
  script:random(2)
  script.deviousness = script:pick { 0, 0, 15, 40 }
  for i = 1, script:random(5) + 1 do
    script.roots[i] = (script:chance(35) and scalar_root or table_root)(script, "v" .. i)
  end
  for _ = 1, script:random(3) do script:round() end
  for _, root in ipairs(script.roots) do script:emit("seen[#seen + 1] = { %s }", root.whole) end
  script:emit("return seen")
  return PRELUDE .. table.concat(script.lines, "\n") .. "\n"
end
