-- One set of promises, kept by each store.
local stores = require "spec.durable.stores"

for _, kind in ipairs { "sqlite", "postgres" } do
  describe("a queue on " .. kind, function()
    local store
    lazy_setup(function() store = stores[kind]() end)
    lazy_teardown(function() store.close() end)
    local scripts = require "spec.durable.scripts"(function() return store end)

    for _, part in ipairs { "storing", "data", "handling", "recurring", "failing", "schema", "command", kind } do
      describe("(" .. part .. ")", function()
        assert(loadfile(("spec/durable/promises/%s.lua"):format(part), "t", _ENV))(scripts, kind)
      end)
    end
  end)
end
