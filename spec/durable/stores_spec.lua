-- One set of promises, kept by each store.
local stores = require "spec.durable.stores"

for _, kind in ipairs { "sqlite", "postgres" } do
  describe("a queue on " .. kind, function()
    local store
    lazy_setup(function() store = stores[kind]() end)
    lazy_teardown(function() store.close() end)
    local scripts = require "spec.durable.scripts"(function() return store end)

    local parts = { "storing", "data", "handling", "recurring", "failing", "schema", "command", "manual", kind }
    if kind == "postgres" then parts[#parts + 1] = "connecting" end
    for _, part in ipairs(parts) do
      describe("(" .. part .. ")", function()
        assert(loadfile(("spec/durable/promises/%s.lua"):format(part), "t", _ENV))(scripts, kind)
      end)
    end
  end)
end
