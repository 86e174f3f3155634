// The sum of 1/r over pairs i<j, as one would tune it by hand: axes apart, rows shared among
// threads, and each row summed in vectors of the points' own type. REAL and WIDTH come from pairs.py.
#include <tgmath.h>

double potential(const REAL *axes, long count) {
    double total = 0;
#pragma omp parallel for schedule(dynamic, 16) reduction(+ : total)
    for (long i = 0; i < count; i++) {
        REAL row = 0;
#pragma omp simd reduction(+ : row)
        for (long j = i + 1; j < count; j++) {
            REAL squared = 0;
            for (int axis = 0; axis < WIDTH; axis++) {
                REAL difference = axes[axis * count + i] - axes[axis * count + j];
                squared += difference * difference;
            }
            row += 1 / sqrt(squared);
        }
        total += row;
    }
    return total;
}
