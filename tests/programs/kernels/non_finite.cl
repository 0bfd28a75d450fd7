#define I get_global_id(0)
kernel void root(global float *real) {
    float2 both = (float2)(1, real[I]);
    both = sqrt(both);
    real[I] = both.x + both.y;
}
kernel void softmax(global float *real) {
    float grown = exp(10 * real[I]);
    real[I] = grown / (1 + grown);
}
kernel void tested(global float *real) {
    float share = real[I] / real[I];
    real[I] = isnan(share) ? 0 : share;
}
