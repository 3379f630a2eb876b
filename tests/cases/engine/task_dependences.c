// A dependence object, and a task that an event releases outside any region.
// clang: -fopenmp
// stdout: 1023
// stdout: released 1
int printf(const char *, ...);
typedef void *omp_depend_t;
typedef enum omp_event_handle_t { NO_EVENT = __UINTPTR_MAX__ } omp_event_handle_t;
void omp_fulfill_event(omp_event_handle_t);

int main(void) {
    int bits = 0, flag = 0;
    omp_depend_t in_turn;
#pragma omp depobj(in_turn) depend(inout : bits)
#pragma omp parallel num_threads(3)
#pragma omp single
    for (int i = 0; i < 10; i++) {
#pragma omp task depend(depobj : in_turn)
        bits = 2 * bits + 1;
    }
#pragma omp depobj(in_turn) destroy
    printf("%d\n", bits);

    omp_event_handle_t event;
#pragma omp task detach(event) depend(out : flag) shared(flag)
    flag = 1;
#pragma omp task depend(in : flag) shared(flag)
    printf("released %d\n", flag);
    omp_fulfill_event(event);
}
