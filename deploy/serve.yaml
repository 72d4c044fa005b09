# Places and scales the graph in endorank/deployment.py. Each custom resource names a group of nodes.
proxy_location: HeadOnly  # serves no route; KubeRay reads its health
applications:
  - name: endorank
    import_path: endorank.deployment:application
    route_prefix: null
    deployments:
      - name: gateway
        num_replicas: 2
        ray_actor_options: {num_cpus: 0, resources: {gateway: 0.1}}
      - name: web
        num_replicas: 2
        ray_actor_options: {num_cpus: 0, resources: {web: 0.1}}
      - name: scoring
        autoscaling_config: {min_replicas: 2, max_replicas: 8, target_ongoing_requests: 6}
        ray_actor_options: {num_cpus: 0, resources: {scoring: 1}}  # a node each, with all its cores or its GPU
      - name: campaign
        ray_actor_options: {num_cpus: 0, resources: {gateway: 0.1}}
      - name: selection
        ray_actor_options: {num_cpus: 0, resources: {gateway: 0.1}}
      - name: training
        ray_actor_options: {num_cpus: 0, resources: {gateway: 0.1}}
