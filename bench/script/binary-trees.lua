local function tree(depth)
  if depth == 0 then return {} end
  return {tree(depth - 1), tree(depth - 1)}
end

local function nodes(t)
  if not t[1] then return 1 end
  return 1 + nodes(t[1]) + nodes(t[2])
end

local lasting, total, rounds = tree(12), 0, 4096
for depth = 4, 12, 2 do
  for _ = 1, rounds do total = total + nodes(tree(depth)) end
  rounds = rounds // 4
end
print(total + nodes(lasting))
