-- The script of game.c: a timer for each entity, at home, with path-finding on the workers.
-- luacheck: read globals move_entity end_game terrain_cost
local ENTITIES, TURNS = 10000, 3

-- The cheapest way across a square of terrain, going right or down.
local function find_path(x, y)
  local costs = {}
  for row = 1, 16 do
    for column = 1, 16 do
      local from = math.min(costs[column] or math.huge, costs[column - 1] or math.huge)
      costs[column] = (from < math.huge and from or 0) + terrain_cost(x + column, y + row)
    end
  end
  return costs[16], sched.worker()
end

local turns, paths = 0, 0
for entity = 1, ENTITIES do
  sched.every_rate(entity / ENTITIES / 2, "500ms", function()
    local position = move_entity(entity, 1)
    if entity % 100 == 0 then
      local _, worker = sched.submit(function() return find_path(position, entity) end):get()
      if worker then paths = paths + 1 end
    end
    turns = turns + 1
    if turns == ENTITIES * TURNS then
      print(("%d paths found on workers"):format(paths))
      end_game()
    end
  end, { times = TURNS })
end
