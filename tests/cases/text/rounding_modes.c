// stdout: 1 2 3 inexact quiet
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#pragma STDC FENV_ACCESS ON

int main(void) {
    double one = 1, three = 3, nan = NAN;
    fesetround(FE_DOWNWARD);
    double low = one / three, down = rint(2.5);
    fesetround(FE_UPWARD);
    double high = one / three, up = rint(2.5);
    fesetround(FE_TONEAREST);
    feclearexcept(FE_ALL_EXCEPT);
    float unused = (float)low;
    int inexact = fetestexcept(FE_INEXACT), less = isless(nan, one), invalid = fetestexcept(FE_INVALID);
    printf("%d %d %d %s %s\n", low < high, (int)down, (int)up, inexact ? "inexact" : "exact",
           less || invalid ? "signalled" : "quiet");
}
