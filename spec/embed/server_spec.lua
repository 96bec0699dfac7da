local script = require "spec.support.script"

describe("the example server", function()
  local example <close> = assert(io.open "docs/examples/embedding/server.lua")

  it("outlives loops, memory hogs and errors, and reloads what is mended", script.holds([[
    local server = io.popen(("'%s/embed/server' server.lua >out 2>log"):format(arg[-1]:match "(.*)/"), "w")
    local heard = 0
    local function expect(line, pattern)
      server:write(line, "\n"):flush()
      eventually(function() return (read "out" or ""):find("\n", heard + 1) end)
      local answer = read("out"):sub(heard + 1)
      heard = heard + #answer
      assert(answer:find(pattern), answer)
    end
    local source = read "server.lua"
    local function reload(text, pattern)
      assert(io.open("server.lua", "w")):write(text):close()
      expect("reload", pattern)
    end

    expect("greet Ada", "Hello, Ada! This is visit 1")
    expect("countdown", "^error: .*timeout")
    expect("pad x", "^error: not enough memory")
    expect("shout hey", "^error: .*uppercase")
    expect("dance", "^error: .*no function 'dance'")
    reload("return {", "^not reloaded")
    reload("sched.exec { 'true' }", "^not reloaded")
    reload("local text = 'x' while true do text = text .. text end", "^not reloaded")
    expect("greet Ada", "visit 2")
    local mended = source:gsub("~= 0", "> 0"):gsub("~= 100", "< 100"):gsub("uppercase", "upper")
    reload(mended, "^reloaded")
    expect("countdown", "Lift%-off")
    expect("pad x", "^x x x")
    expect("shout hey", "^HEY")
    expect("greet Ada", "visit 3")
    server:write "metrics\n"
    assert(server:close())
    assert(read("out"):find "\nsched_failures_total 3\n")
    assert(not read("log"):find "C call")
  ]], { files = { ["server.lua"] = example:read "a" } }))
end)
