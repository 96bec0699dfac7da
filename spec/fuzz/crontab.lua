-- Any text is read without an error, no entry is both taken and refused, names are fit for tasks,
-- and neither CRLF nor a BOM changes anything.
local reader = dofile "lua/sched/crontab.lua"

local function summary(text, system)
  local crontab, refused, taken, names, parts = reader.read(text, system), {}, {}, {}, {}
  for _, problem in ipairs(crontab.errors) do
    refused[problem.line], parts[#parts + 1] = true, problem.line .. problem.message
  end
  for _, entry in ipairs(crontab.entries) do
    local name = reader.name(entry, taken)
    assert(not refused[entry.line] and not names[name] and #name < 200 and utf8.len(name) and not name:find "%c")
    assert(entry.command:find "%S" and not entry.command:find "[\0\r\n]" and (entry.user ~= nil) == system)
    assert(entry.text:find "[%%\\]" or entry.command == entry.text)
    assert(not entry.stdin or entry.stdin:find "\n$")
    for variable, value in pairs(entry.variables) do assert(variable:find "^[^=\0]+$" and not value:find "\0") end
    names[name], parts[#parts + 1] = true, entry.line .. name .. entry.command .. (entry.stdin or "")
  end
  return table.concat(parts, "\n")
end

return function(text)
  for _, system in ipairs { false, true } do
    local plain = summary(text, system)
    assert(text:find "\r" or summary(text:gsub("\n", "\r\n"), system) == plain)
    assert(text:find "^\u{FEFF}" or summary("\u{FEFF}" .. text, system) == plain)
  end
end
