from heartmesh.cli import main

raise SystemExit(main())
