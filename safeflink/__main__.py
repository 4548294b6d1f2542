from safeflink._cli import main

raise SystemExit(main())
