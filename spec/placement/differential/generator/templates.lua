-- Ways to reach, write and read a table T that `new` has made. K is a number.
local templates = {}

-- Expressions for the same table as T.
templates.DETOURS = {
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
  "setmetatable({}, { __index = last })[T]", "setmetatable({}, { __call = last })(T)",
  "List({ T }):pop()", "tablex.copy({ T })[1]",
  "(function(t) if type(t) ~= 'table' then return end return t end)(T)",
  "(function(t) local k = type(t); if k == 'string' then t = nil end return t end)(T)",
  "(function(t, u) local k = type(u); u = t; if k ~= 'table' then return u end end)(T)",
  "(function(t, type) if type(t) ~= 'table' then return t end end)(T, id)",
  "(function(...) return (select(5, ...)) end)(1, 2, 3, 4, T)", "select(2, id(1, T))",
  "(function(...) return (function(_, _, t) return t end)(0, ...) end)(1, T)",
  "join(setmetatable({}, { __concat = second }), T)", "select(-2, table.unpack { 1, T, 2 })",
  "select(2, coroutine.resume(coroutine.create(id), T))",
  "started(function() coroutine.yield(coroutine.yield()) end)(T)",
  "select(2, pcall(function() error { cause = T } end)).cause",
  "select(2, xpcall(error, function(e) return e[1] end, { T }))",
  "select(2, pcall(assert, false, T))", "select(2, coroutine.resume(coroutine.create(error), T))",
  "table.move({ T }, 1, 1, 2, {})[2]", "tablex.merge({ x = T }, { y = 1 }, true).x",
  "getmetatable(setmetatable({}, { __metatable = T }))", "select(20, table.unpack({ [20] = T }, 1, 20))",
}

-- A declaration, and the expression that it gives for the table named @.
templates.ROUTES = {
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

-- Any two of these commute.
templates.WRITES = {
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
  "table.sort(T.ranks)", "local o = { target = T }; o.target.n = o.target.n + K",
  "local o = setmetatable({}, { __index = T }); o.box.n = o.box.n + K",
  "local o = {}; for k, v in pairs(T) do o[k] = v end o.set[K] = 1",
  "local _, e = pcall(error, { T }); bump(e[1], K)", "xpcall(error, function(t) bump(t, K) end, T)",
  "coroutine.wrap(bump)(T, K)", "started(function() bump(coroutine.yield(), K) end)(T)",
  "for t in coroutine.wrap(function() coroutine.yield(T) end) do bump(t, K) end",
  "local _, _, t = third(T); bump(t, K)", "bump_all(K, table.unpack { new(0), T })",
  "local t = T; table.sort({ 1, 2 }, function(a, b) t.set[K] = 1; return a < b end)",
}

-- Numbers.
templates.READS = {
  "T.n", "sum(T)", "#T.list", "T.box.n", "rawget(T, 'n')", "tablex.size(T.set)",
  "(T.doomed.a or 0)", "(getmetatable(T.plain) == Class and 1 or 0)", "apply(sum, T)",
  "T.ranks[1]", "(T == T and 1 or 0)", "(({ [T] = 1 })[T] or 0)", "({ from = T }).from.n",
  "#table.concat(T.ranks, ',')", "select('#', table.unpack(T.list))", "#(money(T.n) + money(K))",
  "setmetatable({}, { __index = T }).n", "select(2, pcall(sum, T))", "tablex.deepcopy(T.box).n",
}

-- Statements that add to `r`, and change only what they have made themselves.
templates.PRIVATE = {
  "local t = new(K); bump(t, 1); r = r + sum(t)", "r = r + #config.name:upper():rep(2)",
  "local t = setmetatable(new(K), Derived); r = r + t:add(1):add(2).n",
  "local request = { config = config }; request.id = K; r = r + request.config.retry.n + request.id",
  "local t = {}; for i, k in ipairs(config.limits) do t[i] = -k end table.sort(t); r = r + t[1]",
  "local t = tablex.deepcopy(config); t.retry.n = K; r = r + t.retry.n",
  "r = r + #List():extend(config.limits):append(K)", "r = r + #('%s:%d'):format(config.name, K)",
  "r = r + #tostring(-money(K) + money(1))", "r = r + (money(K) < money(9) and 1 or 0)",
  "r = r + (money(K) == money(K) and 1 or 0)", "r = r + select('#', third(K))",
  "local _, e = pcall(error, { code = K }); r = r + e.code", "r = r + started(adder)(K)",
  "for word in ('a bb ccc'):gmatch '%a+' do r = r + #word end", "tally:incr('jobs', K)",
  "local f <close> = io.tmpfile(); f:write(K); r = r + f:seek 'cur'",
  "local weak = setmetatable({}, { __mode = 'v' }); weak[1] = K; r = r + weak[1]",
  "r = r + math.max(table.unpack(config.limits))",
}

-- Statements that contain the statement S.
templates.CONTROLS = {
  "S", "S", "S", "for _ = 1, 2 do S end", "if K > 0 then S end", "if K < 0 then S end",
  "assert(pcall(function() S end))", "local i = 0; ::top:: i = i + 1; S if i < 2 then goto top end",
  "local function inner() S end inner()", "coroutine.wrap(function() S end)()",
  "local i = 0; while true do i = i + 1; if i > 2 then break end S end",
  "pcall(function() S error { K } end)", "assert(xpcall(function(...) S return ... end, id, 1, 2))",
}

local function add(list, template, ...) table.insert(list, template:format(...)) end

-- Each metamethod hands T on, and writes it.
for _, pair in ipairs {
  "add +", "sub -", "mul *", "div /", "mod %", "pow ^", "idiv //", "band &", "bor |", "bxor ~",
  "shl <<", "shr >>", "eq ==", "lt <", "le <=",
} do
  local event, operator = pair:match "(%a+) (.+)"
  add(templates.WRITES, "local _ = setmetatable({}, { __%s = function(_, t) bump(t, K) end }) %s T",
    event, operator)
  if #event > 2 then
    add(templates.DETOURS, "(setmetatable({}, { __%s = second }) %s T)", event, operator)
  end
end
for _, pair in ipairs {
  "unm -o", "bnot ~o", "len #o", "index o.x", "call o()", "tostring tostring(o)", "pairs pairs(o)",
  "concat join(o, 1)", "tostring ('%s'):format(o)", "len table.unpack(o)", "index ipairs(o)(o, 0)",
} do
  add(templates.WRITES, "local o = setmetatable({ t = T }, "
    .. "{ __%s = function(self) bump(self.t, K) return '0' end }); local _ = %s", pair:match "(%a+) (.+)")
end
add(templates.WRITES, "setmetatable({ t = T }, { __newindex = function(o, _, k) bump(o.t, k) end }).x = K")
add(templates.WRITES, "apply(function(t) setmetatable({}, { __gc = function() bump(t, K) end }) end, T); "
  .. "collectgarbage()")

return templates
