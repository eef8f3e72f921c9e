# Which design of the graph term is best? Sharing x injection x access, on the tracer bullet.
name: the matrix
kind: matrix
base: tracer_bullet
seeds: 3
reference: namlss
arms:
  namlss: {model: {name: namlss}}

  # The same recipe in every cell. A factor that is left out is as in the tracer bullet:
  # sharing: shared, injection: additive, access: neighbours.
  graph_namlss_shared_additive_neighbours:
    model:
      stream: {parameters: &both [location, scale]}
  graph_namlss_shared_additive_self:
    model:
      stream: {parameters: *both, access: self}
  graph_namlss_shared_shapes_neighbours:
    model:
      stream: {parameters: *both, injection: shapes}
  graph_namlss_shared_shapes_self:
    model:
      stream: {parameters: *both, injection: shapes, access: self}
  graph_namlss_separate_additive_neighbours:
    model:
      stream: {parameters: *both, sharing: separate}
  graph_namlss_separate_additive_self:
    model:
      stream: {parameters: *both, sharing: separate, access: self}
  graph_namlss_separate_shapes_neighbours:
    model:
      stream: {parameters: *both, sharing: separate, injection: shapes}
  graph_namlss_separate_shapes_self:
    model:
      stream: {parameters: *both, sharing: separate, injection: shapes, access: self}

  # Each cell widened to the weights of separate_additive_self, which serves in both passes.
  graph_namlss_shared_additive_neighbours_matched:
    model:
      stream: {parameters: *both, matched: true}
  graph_namlss_shared_additive_self_matched:
    model:
      stream: {parameters: *both, access: self, matched: true}
  graph_namlss_shared_shapes_neighbours_matched:
    model:
      stream: {parameters: *both, injection: shapes, matched: true}
  graph_namlss_shared_shapes_self_matched:
    model:
      stream: {parameters: *both, injection: shapes, access: self, matched: true}
  graph_namlss_separate_additive_neighbours_matched:
    model:
      stream: {parameters: *both, sharing: separate, matched: true}
  graph_namlss_separate_shapes_neighbours_matched:
    model:
      stream: {parameters: *both, sharing: separate, injection: shapes, matched: true}
  graph_namlss_separate_shapes_self_matched:
    model:
      stream: {parameters: *both, sharing: separate, injection: shapes, access: self, matched: true}

  # The tracer bullet with its graph term on one parameter only.
  graph_namlss_location:
    model:
      stream: {parameters: [location]}
  graph_namlss_scale:
    model:
      stream: {parameters: [scale]}
