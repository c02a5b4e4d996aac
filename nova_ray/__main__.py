from nova_ray.cli import main

main()
