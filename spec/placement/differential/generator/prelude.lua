-- The helpers that every script starts with. Each is on a line of its own, for the shrinker.
return [[
local tablex, List = require "pl.tablex", require "pl.List"
local tally = sched.shared "tally"
local Class = {}; Class.__index = Class
function Class:add(k) self.n = self.n + k; return self end
function Class:total() return self.n + self.sub.n end
local Derived = setmetatable({}, Class); Derived.__index = Derived
function Derived:add(k) return Class.add(self, k) end
local Fancy = { __index = Class, __call = Class.add, __tostring = function() return "fancy" end }
local Money = { __name = "Money" }; Money.__index = Money
local function money(n) return setmetatable({ n = n }, Money) end
function Money.__add(a, b) return money(a.n + b.n) end
function Money.__unm(a) return money(-a.n) end
function Money.__eq(a, b) return a.n == b.n end
function Money.__lt(a, b) return a.n < b.n end
function Money.__len(a) return a.n end
function Money.__tostring(a) return "$" .. a.n end
local config = { name = "shop", limits = { 4, 5, 6 }, retry = { n = 3 } }
local function id(...) return ... end
local function third(x) return 1, 2, x end
local function second(_, x) return x end
local function last(...) return (select(-1, ...)) end
local function bump(t, k) t.n = t.n + k end
local function bump_all(k, ...) for _, t in ipairs { ... } do t.n = t.n + k end end
local function apply(f, ...) return f(...) end
local function deep(t, depth) if depth == 0 then return t end return deep(t, depth - 1) end
local function grow(depth) return depth > 0 and 1 + grow(depth - 1) or 0 end
local function join(a, b) grow(30) return a .. b end -- Lua 5.4.4 crashes if __concat grows the stack
local function sum(t) local s = t.n for _, k in ipairs(t.list) do s = s + k end return s end
local function adder() local n = 0 while true do n = n + coroutine.yield(n) end end
local function started(f) local resume = coroutine.wrap(f); resume() return resume end
local function new(n) return { n = n, list = {}, set = {}, doomed = { a = 1, b = 2 }, ]]
  .. "box = { n = 0 }, plain = {}, ranks = { 2, 3, 1 } } end\n"
