// A body is its position, with its mass in w.
kernel void attract(global const float4 *bodies, global float4 *velocities, int count, float dt) {
    int i = get_global_id(0);
    float3 here = bodies[i].xyz, pull = 0;
    for (int j = 0; j < count; j++) {
        float3 way = bodies[j].xyz - here;
        float squared = dot(way, way) + 1e-4f;
        float strength = bodies[j].w / pow(squared, 1.5f);
        pull += strength * way;
    }
    velocities[i].xyz += dt * pull;
}

kernel void move(global float4 *bodies, global const float4 *velocities, float dt) {
    int i = get_global_id(0);
    bodies[i].xyz += dt * velocities[i].xyz;
}
