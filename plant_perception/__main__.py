from plant_perception.cli import main

if __name__ == "__main__":
    main()
