/* Quantiles are within the 7% that lsched_stats promises. */
#include "testing.h"

#include "core/base/histogram.h"

static void assert_close(lsched_nanos estimate, lsched_nanos truth) {
    if ((double)llabs(estimate - truth) > 0.07 * (double)truth)
        fail_msg("%lld is not within 7%% of %lld", (long long)estimate, (long long)truth);
}

/* The larger value keeps the maximum from hiding a bucket's error. */
static lsched_nanos estimate_of(lsched_nanos value) {
    struct histogram histogram = {0};
    histogram_add(&histogram, value);
    histogram_add(&histogram, LSCHED_NEVER);
    return histogram_quantile(&histogram, 0.5);
}

TEST(an_empty_histogram_gives_zero) {
    assert_int_equal(histogram_quantile(&(struct histogram){0}, 0.99), 0);
}

TEST(small_values_are_exact) {
    for (lsched_nanos value = 0; value < 16; value++) assert_int_equal(estimate_of(value), value);
}

TEST(both_edges_of_every_bucket_are_close) {
    for (int shift = 0; shift < 60; shift++) {
        for (lsched_nanos step = 8; step < 16; step++) {
            assert_close(estimate_of(step << shift), step << shift);
            assert_close(estimate_of((step << shift) - 1), (step << shift) - 1);
        }
    }
    assert_close(estimate_of(LSCHED_NEVER), LSCHED_NEVER);
}

TEST(no_quantile_passes_the_maximum) {
    struct histogram histogram = {0};
    histogram_add(&histogram, 1024);
    assert_int_equal(histogram_quantile(&histogram, 0.99), 1024);
}

TEST(merged_halves_give_the_quantiles_of_the_whole) {
    struct histogram low = {0}, high = {0};
    for (lsched_nanos i = 1; i <= 1000; i++) histogram_add(i <= 500 ? &low : &high, i * i);
    histogram_merge(&low, &high);
    assert_int_equal(low.max, 1000000);
    for (lsched_nanos rank = 100; rank <= 1000; rank += 10)
        assert_close(histogram_quantile(&low, (double)rank / 1000), rank * rank);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_histogram_gives_zero),
        cmocka_unit_test(small_values_are_exact),
        cmocka_unit_test(both_edges_of_every_bucket_are_close),
        cmocka_unit_test(no_quantile_passes_the_maximum),
        cmocka_unit_test(merged_halves_give_the_quantiles_of_the_whole),
    };
    return cmocka_run_group_tests_name("histogram", tests, NULL, NULL);
}
