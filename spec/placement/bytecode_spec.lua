local probe = require "probe"

local OPCODES <const> = {}
for name in ([[
  MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP
  GETTABLE GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK
  DIVK IDIVK BANDK BORK BXORK SHRI SHLI ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN
  MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET
  CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP TFORCALL TFORLOOP SETLIST CLOSURE
  VARARG VARARGPREP EXTRAARG
]]):gmatch "%S+" do OPCODES[#OPCODES + 1] = name end

-- luac's first operands, for the instructions that placement depends on.
local OPERANDS <const> = {}
for fields, names in pairs {
  ["a b"] = "MOVE LOADNIL GETUPVAL SETUPVAL TESTSET CONCAT",
  ["a b c"] = "GETTABUP GETTABLE GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD SELF CALL SETLIST",
  ["a bx"] = "LOADK CLOSURE FORLOOP FORPREP TFORPREP TFORLOOP",
  ["jump"] = "JMP",
} do
  for name in names:gmatch "%S+" do OPERANDS[name] = fields end
end

local function output_of(shell)
  local pipe <close> = assert(io.popen(shell))
  return pipe:read "a"
end

local function installed_files()
  local files = {}
  for tree in package.path:gmatch "([^;]*/lua/5%.4)/%?%.lua" do
    local found = output_of(("find -L '%s' -name '*.lua' 2>/dev/null"):format(tree))
    for path in found:gmatch "[^\n]+" do
      files[#files + 1] = loadfile(path) and path or nil
    end
  end
  return files
end

local function agree(ours, theirs, what)
  if ours ~= theirs then error(("%s: %s, but luac has %s"):format(what, ours, theirs), 2) end
end

local function compare_code(prototype, listing, path)
  local pc = 0
  for name, operands in listing:gmatch "\n\t%d+\t%[[%d-]+%]\t(%S+) *\t([^\t\n]*)" do
    pc = pc + 1
    local instruction = prototype.code[pc]
    agree(OPCODES[instruction.op + 1], name, path)
    if OPERANDS[name] then
      local ours = OPERANDS[name]:gsub("%a+", instruction)
      agree(ours, operands:sub(1, #ours + 1):match "^(.-)[k ]?$", path)
    end
  end
  agree(#prototype.code, pc, path)
end

local function compare(prototype, listing, path, stripped)
  local shape = ("%d%s param, %d slot, %d upvalue, %d constant, %d function"):format(
    prototype.parameters, ("+"):rep(prototype.vararg), prototype.registers, #prototype.upvalues,
    #prototype.constants, prototype.children)
  agree(shape, listing:match "\n([^\n]*)":gsub("s%f[,\0]", ""):gsub(" %d+ local,", ""), path)
  agree(prototype.line, tonumber(listing:match ":(%d+),%d+>"), path)
  compare_code(prototype, listing, path)
  for index, text in listing:gmatch '\n\t(%d+)\tS\t"([^\\\n]*)"%f[\n]' do
    agree(prototype.constants[index + 1], text, path)
  end
  for index, name in listing:match "\nupvalues .*":gmatch "\n\t(%d+)\t(%S+)" do
    agree(prototype.upvalues[index + 1], not stripped and name, path)
  end
end

describe("the bytecode reader", function()
  it("agrees with luac on every installed file, stripped or not, and draws its flow", function()
    local files = installed_files()
    assert.is_true(#files > 50)
    for _, path in ipairs(files) do
      local listings = {}
      for listing in (output_of("luac5.4 -l -l -p " .. path) .. "\n"):gmatch "(%S.-\n)\n" do
        listings[#listings + 1] = listing
      end
      for _, stripped in ipairs { false, true } do
        local dump = string.dump(loadfile(path), stripped)
        local prototypes = probe.read(dump)
        agree(#prototypes, #listings, path)
        for i, listing in ipairs(listings) do compare(prototypes[i], listing, path, stripped) end
        agree(probe.flow(load(dump)), #listings, path)
      end
    end
  end)

  it("refuses what is cut short or is not bytecode", function()
    local dump = string.dump(function(a) return function() return a, "text", 1.5 end end)
    for length = 0, #dump - 1 do assert.is_false(pcall(probe.read, dump:sub(1, length))) end
    assert.error_matches(function() probe.read(("x"):rep(100)) end, "not Lua 5.4 bytecode")
  end)

  it("sees an upvalue that only a nested function assigns", function()
    local read, written = 1, 2
    local _, assigned = probe.flow(function()
      local own = read
      return function() own, written = written, own end
    end)
    assert.same({ false, true }, assigned)
  end)
end)
