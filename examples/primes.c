// Counts the primes below a limit, on all cores. The README runs it through clang and `rvjit run`.
#include <stdio.h>
#include <stdlib.h>

static int is_prime(long number) {
    for (long divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return 0;
    return 1;
}

int main(int count, char **arguments) {
    long limit = count > 1 ? atol(arguments[1]) : 100000, primes = 0;
#pragma omp parallel for schedule(dynamic, 1000) reduction(+ : primes)
    for (long number = 2; number < limit; number++) primes += is_prime(number);
    printf("%ld primes below %ld\n", primes, limit);
}
