local function primes(limit)
  local composite, count = {}, 0
  for i = 1, limit do composite[i] = false end
  for i = 2, limit - 1 do
    if not composite[i] then
      count = count + 1
      for multiple = i * i, limit - 1, i do composite[multiple] = true end
    end
  end
  return count
end
local total = 0
for _ = 1, 10 do total = total + primes(200000) end
print(total)
