// crate: chipmunk-sys 0.0.4
// folder: chipmunk
// sources: src/chipmunk.c src/cp[A-GR]*.c src/cpHashSet.c src/cpPi*.c src/cpPolyShape.c src/cpS*.c
// cflags: -Iinclude -DNDEBUG
// held out: yes
#include "workload.h"
#include <chipmunk/chipmunk.h>

enum { BODIES = 60, LINKS = 8, STEPS = 200 };

static cpBody *add_body(cpSpace *space, cpVect position, int round) {
    cpFloat moment = round ? cpMomentForCircle(1, 0, 9, cpvzero) : cpMomentForBox(1, 20, 14);
    cpBody *body = cpSpaceAddBody(space, cpBodyNew(1, moment));
    cpShape *shape = round ? cpCircleShapeNew(body, 9, cpvzero) : cpBoxShapeNew(body, 20, 14, 0.5);
    cpBodySetPosition(body, position);
    cpShapeSetFriction(cpSpaceAddShape(space, shape), 0.6);
    return body;
}

/* Boxes and balls fall into a funnel, past a swinging chain. */
int main(void) {
    cpBody *bodies[BODIES];
    cpVect sum = cpvzero;
    mark("setup");
    cpSpace *space = cpSpaceNew();
    cpBody *link = cpSpaceGetStaticBody(space);
    cpSpaceSetGravity(space, cpv(0, -300));
    for (int side = -1; side <= 1; side += 2)
        cpShapeSetFriction(cpSpaceAddShape(space, cpSegmentShapeNew(link, cpvzero, cpv(side * 400, 200), 4)), 1);
    for (int i = 0; i < LINKS; i++) {
        cpBody *next = add_body(space, cpv(25 * i + 12.5, 380), 0);
        cpSpaceAddConstraint(space, cpPivotJointNew(link, next, cpv(25 * i, 380)));
        link = next;
    }
    for (int i = 0; i < BODIES; i++)
        bodies[i] = add_body(space, cpv(i % 10 * 27 - 130 + i / 10, 100 + i / 10 * 30), i % 3 == 0);
    for (int step = 0; step < STEPS; step++) cpSpaceStep(space, 1.0 / 60);
    mark("run");
    for (int i = 0; i < BODIES; i++) sum = cpvadd(sum, cpBodyGetPosition(bodies[i]));
    printf("centre %.6f %.6f, chain angle %.6f\n", sum.x / BODIES, sum.y / BODIES, cpBodyGetAngle(link));
    return 0;
}
